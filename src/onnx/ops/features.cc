// The operators of ai.onnx.ml that prepare features.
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

// Equal for equal elements, and for any two NaN.
std::string key_at(const Tensor& tensor, int64_t index) {
  if (tensor.dtype == DType::String) return std::string(text_of(tensor.as<StringElement>()[index]));
  if (tensor.dtype == DType::Int64) return std::to_string(tensor.as<int64_t>()[index]);
  const double number = tensor.as<double>()[index];
  return std::isnan(number) ? "nan" : fmt::format("{}", number + 0.0);
}

// For each element of x, the position of the last key that equals it, or else the number of keys.
Term position_among(const Node& n, Term x, Term keys) {
  if (x.dtype() != keys.dtype())
    fail("its input holds {}, but its keys are {}", name_of(x.dtype()), name_of(keys.dtype()));
  const DType wide = x.dtype() == DType::String ? x.dtype() : is_float(x.dtype()) ? DType::Float64 : DType::Int64;
  const std::optional<Tensor> known = n.builder().contents(keys.cast(wide).value());
  if (!known) fail("its keys must be constant");
  std::unordered_map<std::string, int64_t> table;
  for (int64_t i = 0; i < known->count(); ++i) table[key_at(*known, i)] = i;
  const auto find = [table, absent = known->count()](const std::vector<Tensor>& inputs, StringPool&) {
    Ints positions(inputs[0].count());
    for (int64_t i = 0; i < std::ssize(positions); ++i) {
      const auto found = table.find(key_at(inputs[0], i));
      positions[i] = found == table.end() ? absent : found->second;
    }
    return std::vector{flat_tensor(positions)};
  };
  return call(n, {x.cast(wide)}, {DType::Int64}, find)[0].reshape(x.shape());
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
  const Term all = n.iota(categories.count());
  Term positions = position_among(n, x.dtype() == DType::String ? x : x.cast(DType::Int64), categories);
  // The position of an unknown category is out of range, which makes it an error.
  if (!n.flag("zeros", true)) positions = all.gather(0, positions);
  return {map(Fn::Equal, positions.unsqueeze(-1), all).cast(DType::Float32)};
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
    const Dim width = product(x.dims(1, x.rank()));
    parts[i] = x.reshape({x.dim(0), width}).pad(1, 0, widths[i] - width);
  }
  return {concat(parts, 1)};
}

Terms imputer(const Node& n) {
  const Term x = n.input(0);
  const Term values = listed(n, "imputed_value").cast(x.dtype());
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
  const auto numbers = [&](const char* name) { return n.constant(flat_tensor(n.reals(name))).cast(x.dtype()); };
  if (n.has_attribute("offset")) x = x - numbers("offset");
  if (n.has_attribute("scale")) x = x * numbers("scale");
  return {x.cast(DType::Float32)};
}

constexpr Operator kOperators[] = {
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

std::span<const Operator> features_operators() { return kOperators; }

}  // namespace ranvier::onnx
