// The operators of ai.onnx.ml that make or take maps.
#include "onnx/containers.h"
#include "onnx/ops/callback.h"
#include "onnx/ops/family.h"
#include "onnx/ops/ml/features.h"

namespace ranvier::onnx {
namespace {

// The one attribute that is given of the two.
Term keys_among(const Node& n, const char* strings, const char* integers) {
  if (n.has_attribute(strings) == n.has_attribute(integers)) fail("it needs one of '{}' and '{}'", strings, integers);
  return n.has_attribute(strings) ? n.strings(n.texts(strings)) : n.constant(flat_tensor(n.integers(integers)));
}

struct Entries {
  Term keys;
  Term values;
};

Entries entries_of(const Node& n, DType key_dtype) {
  const Term map = n.any(0);
  if (map.type().kind != ir::Type::Kind::Boxed || map.dtype() == DType::Undefined) {
    fail("its input must be a map that the model is fed, but it is {}", to_string(map.type()));
  }
  const auto split = [key_dtype](std::span<const Datum> inputs) -> std::vector<Datum> {
    if (!is_map(inputs[0]) || values_of(inputs[0]).rank() != 1) fail("its input must be a map");
    const Tensor& keys = keys_of(inputs[0]);
    if (keys.dtype != key_dtype) fail("its map must have {} keys, but has {}", name_of(key_dtype), name_of(keys.dtype));
    return {keys.kept(), values_of(inputs[0]).kept()};
  };
  const Terms parts = call_on_values(
      n, {map}, {ir::Type::tensor(key_dtype, {Dim::unknown()}), ir::Type::tensor(map.dtype(), {Dim::unknown()})},
      split);
  return {parts[0], n.shaped(parts[1], parts[0].shape(), "the map's values")};
}

// [1, width], with each value at its position and `filler` elsewhere. The position `width` is nowhere.
Term spread_over(Dim width, Term filler, Term positions, Term values) {
  const Term row = make(ir::ScatterElements{0}, {filler.reshape({}).broadcast({width + 1}), positions, values});
  return row.slice(0, 0, width).unsqueeze(0);
}

Terms dict_vectorizer(const Node& n) {
  const Term vocabulary = keys_among(n, "string_vocabulary", "int64_vocabulary");
  const auto [keys, values] = entries_of(n, vocabulary.dtype());
  const Term filler = values.dtype() == DType::String ? n.strings({""}) : values.like(0);
  const Term row = spread_over(vocabulary.count(), filler, position_among(n, keys, vocabulary), values);
  // A word that the vocabulary has twice gets its value in both places.
  return {row.gather(1, position_among(n, vocabulary, vocabulary))};
}

Terms cast_map(const Node& n) {
  constexpr DType kTypes[] = {DType::Float32, DType::String, DType::Int64};
  const DType to = kTypes[n.choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})];
  const auto [keys, values] = entries_of(n, DType::Int64);
  if (n.choice("map_form", {"DENSE", "SPARSE"}) == 0) {
    const Term order = make_multiple(ir::TopK{0, keys.dim(0), false}, {keys})[1];
    return {values.cast(to).gather(0, order).unsqueeze(0)};
  }
  const int64_t width = n.integer("max_map", 1);
  if (width < 1 || width >= kSizeRange.high) fail("'max_map' is {}, but it must be a size of at least 1", width);
  const Term positions = where((keys > -1) & (keys < n.index(width)), keys, n.index(width));
  return {spread_over(width, n.index(0).cast(to), positions, values.cast(to))};
}

Terms zip_map(const Node& n) {
  const Term keys = keys_among(n, "classlabels_strings", "classlabels_int64s");
  const Term x = n.input(0, 1, 2).with_rank(2);
  const auto zip = [](std::span<const Datum> inputs) {
    return std::vector{make_map(inputs[0].tensor().kept(), inputs[1].tensor().kept())};
  };
  return call_on_values(n, {keys, n.shaped(x, {x.dim(0), keys.count()}, "its input, a column for each key,")},
                        {ir::Type::boxed(x.dtype())}, zip);
}

constexpr Operator kMapOperators[] = {
    {"CastMap", 1, cast_map, kClassicalDomain},
    {"DictVectorizer", 1, dict_vectorizer, kClassicalDomain},
    {"ZipMap", 1, zip_map, kClassicalDomain},
};

}  // namespace

std::span<const Operator> maps_operators() { return kMapOperators; }

}  // namespace ranvier::onnx
