// The operators of ai.onnx.ml that prepare features.
#include "onnx/ops/ml/features.h"

#include <bit>
#include <cmath>
#include <unordered_map>

#include "onnx/ops/callback.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

// The one attribute that is given among PREFIX_tensor, PREFIX_strings, PREFIX_int64s and PREFIX_floats.
Term listed(const Node& n, const std::string& prefix) {
  if (n.has_attribute(prefix + "_tensor")) return n.tensor(prefix + "_tensor");
  if (n.has_attribute(prefix + "_strings")) return n.strings(n.texts(prefix + "_strings"));
  if (n.has_attribute(prefix + "_floats")) return n.constant(flat_tensor(n.reals(prefix + "_floats")));
  return n.constant(flat_tensor(n.integers(prefix + "_int64s")));
}

// Keys are strings, int64 or float64. Equal numbers give the same bits, as do any two NaN.
int64_t bits_at(const Tensor& tensor, int64_t index) {
  if (tensor.dtype == DType::Int64) return tensor.as<int64_t>()[index];
  const double number = tensor.as<double>()[index];
  return std::isnan(number) ? -1 : std::bit_cast<int64_t>(number + 0.0);
}

std::string text_at(const Tensor& tensor, int64_t index) {
  return std::string(text_of(tensor.as<StringElement>()[index]));
}

template <class Key>
Routine finder(const Tensor& keys, Key (*key_at)(const Tensor&, int64_t), bool must_find) {
  std::unordered_map<Key, int64_t> table;
  for (int64_t i = 0; i < keys.count(); ++i) table[key_at(keys, i)] = i;
  return [=, table = std::move(table), absent = keys.count()](const std::vector<Tensor>& inputs, StringPool&) {
    Ints positions(inputs[0].count());
    for (int64_t i = 0; i < std::ssize(positions); ++i) {
      const auto found = table.find(key_at(inputs[0], i));
      if (found == table.end() && must_find) fail("'{}' is none of its categories", key_at(inputs[0], i));
      positions[i] = found == table.end() ? absent : found->second;
    }
    return std::vector{flat_tensor(positions)};
  };
}

Term default_for(const Node& n, DType dtype) {
  if (n.has_attribute("default_tensor")) return n.tensor("default_tensor").reshape({1});
  if (dtype == DType::String) return n.strings({n.text("default_string", "_Unused")});
  if (is_float(dtype)) return n.number(dtype, n.real("default_float", -0.0F)).reshape({1});
  return n.indices({n.integer("default_int64", -1)}).cast(dtype);
}

Terms translate(const Node& n, Term keys, Term values) {
  values = n.shaped(values, {keys.count()}, "the list of values");
  return {concat({values, default_for(n, values.dtype())}, 0).gather(0, position_among(n, n.input(0), keys))};
}

Terms translate_either_way(const Node& n, Term strings, Term integers) {
  return n.input(0).dtype() == DType::String ? translate(n, strings, integers) : translate(n, integers, strings);
}

Terms category_mapper(const Node& n) {
  return translate_either_way(n, listed(n, "cats"), n.constant(flat_tensor(n.integers("cats_int64s"))));
}

Terms label_encoder(const Node& n) {
  if (n.version() >= 2) return translate(n, listed(n, "keys"), listed(n, "values"));
  const Term classes = listed(n, "classes");
  return translate_either_way(n, classes, n.iota(classes.count()));
}

Terms one_hot_encoder(const Node& n) {
  const Term categories = listed(n, "cats");
  const Term x = n.input(0);
  const Term keys = x.dtype() == DType::String ? x : x.cast(DType::Int64);
  const Term positions = position_among(n, keys, categories, !n.flag("zeros", true));
  return {map(Fn::Equal, positions.unsqueeze(-1), n.iota(categories.count())).cast(DType::Float32)};
}

Terms array_feature_extractor(const Node& n) {
  return {n.input(0, 1).with_rank(2).gather(-1, n.input(1).reshape({n.input(1).count()}))};
}

Terms binarizer(const Node& n) {
  const Term x = n.input(0);
  return {((is_float(x.dtype()) ? x : x.cast(DType::Float64)) > n.real("threshold", 0)).cast(x.dtype())};
}

Terms feature_vectorizer(const Node& n) {
  Terms parts = n.inputs();
  const Ints widths = n.integers("inputdimensions");
  if (widths.size() != parts.size()) fail("'inputdimensions' has {} sizes for {} inputs", widths.size(), parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const Term x = parts[i].with_rank(2).cast(DType::Float32);
    if (!kSizeRange.contains(widths[i])) fail("'inputdimensions' holds {}, which is no size", widths[i]);
    const Dim width = product(x.dims(1, x.rank()));
    parts[i] = x.reshape({x.dim(0), width}).pad(1, 0, widths[i] - width);
  }
  return {concat(parts, 1)};
}

// One value for all the features of x, or one for each.
Term per_feature(const Node& n, Term values, Term x, std::string_view role) {
  return (values.count() == 1 ? values.reshape({}) : n.shaped(values, {x.dim(-1)}, role)).cast(x.dtype());
}

Terms imputer(const Node& n) {
  const Term x = n.input(0);
  const Term values = per_feature(n, listed(n, "imputed_value"), x, "the list of imputed values");
  if (!is_float(x.dtype()))
    return {where(map(Fn::Equal, x.cast(DType::Int64), n.index(n.integer("replaced_value_int64", 0))), values, x)};
  const double missing = n.real("replaced_value_float", 0);
  return {where(std::isnan(missing) ? map(Fn::IsNan, x) : map(Fn::Equal, x, x.like(missing)), values, x)};
}

Terms normalizer(const Node& n) {
  const Term x = n.input(0, 1, 2).cast(DType::Float32);
  const size_t kind = n.choice("norm", {"MAX", "L1", "L2"});
  const Term norm = kind == 0   ? x.reduce(Reduction::Max, {-1})
                    : kind == 1 ? map(Fn::Abs, x).reduce(Reduction::Sum, {-1})
                                : map(Fn::Sqrt, (x * x).reduce(Reduction::Sum, {-1}));
  return {where(map(Fn::Equal, norm, x.like(0)), x, x / norm)};
}

Terms scaler(const Node& n) {
  Term x = n.input(0);
  if (x.dtype() != DType::Float64) x = x.cast(DType::Float32);
  const auto numbers = [&](const char* name) {
    return per_feature(n, n.constant(flat_tensor(n.reals(name))), x, name);
  };
  if (n.has_attribute("offset")) x = x - numbers("offset");
  if (n.has_attribute("scale")) x = x * numbers("scale");
  return {x.cast(DType::Float32)};
}

constexpr Operator kFeaturesOperators[] = {
    {"ArrayFeatureExtractor", 1, array_feature_extractor, kClassicalDomain},
    {"Binarizer", 1, binarizer, kClassicalDomain},
    {"CategoryMapper", 1, category_mapper, kClassicalDomain},
    {"FeatureVectorizer", 1, feature_vectorizer, kClassicalDomain},
    {"Imputer", 1, imputer, kClassicalDomain},
    {"LabelEncoder", 1, label_encoder, kClassicalDomain},
    {"Normalizer", 1, normalizer, kClassicalDomain},
    {"OneHotEncoder", 1, one_hot_encoder, kClassicalDomain},
    {"Scaler", 1, scaler, kClassicalDomain},
};

}  // namespace

Term position_among(const Node& n, Term x, Term keys, bool must_find) {
  if (x.dtype() != keys.dtype())
    fail("its input holds {}, but its keys are {}", name_of(x.dtype()), name_of(keys.dtype()));
  const DType wide = x.dtype() == DType::String ? x.dtype() : is_float(x.dtype()) ? DType::Float64 : DType::Int64;
  const std::optional<Tensor> known = n.builder().contents(keys.cast(wide).value());
  if (!known) fail("its keys must be constant");
  Routine find = wide == DType::String ? finder(*known, text_at, must_find) : finder(*known, bits_at, must_find);
  return call(n, {x.cast(wide)}, {DType::Int64}, std::move(find))[0].reshape(x.shape());
}

std::span<const Operator> features_operators() { return kFeaturesOperators; }

}  // namespace ranvier::onnx
