#include "onnx/ops/ml/scores.h"

#include <cmath>
#include <numbers>

namespace ranvier::onnx {
namespace {

// The quantile of the normal distribution: Winitzki's approximation of the inverse of erf, refined by Newton's method.
Term probit(Term probability) {
  constexpr double kWinitzki = 0.147;
  const Term target = probability.cast(DType::Float64) * 2 - 1;
  const Term log = map(Fn::Log1p, -(target * target));
  const Term shift = log / 2 + 2 / (std::numbers::pi * kWinitzki);
  const Term guess = map(Fn::Sign, target) * map(Fn::Sqrt, map(Fn::Sqrt, shift * shift - log / kWinitzki) - shift);
  Term y = guess;
  for (int step = 0; step < 3; ++step) {
    y = y - (map(Fn::Erf, y) - target) * map(Fn::Exp, y * y) / (2 * std::numbers::inv_sqrtpi);
  }
  return (where(map(Fn::IsInf, guess), guess, y) * std::numbers::sqrt2).cast(probability.dtype());
}

}  // namespace

Transform transform_of(const Node& n) {
  return static_cast<Transform>(n.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Term transformed(Term scores, Transform transform) {
  if (transform == Transform::None) return scores;
  if (transform == Transform::Logistic) return map(Fn::Sigmoid, scores);
  if (transform == Transform::Softmax) return make(ir::Softmax{1}, {scores});
  if (transform == Transform::Probit) return probit(scores);
  const Term counts = map(Fn::Abs, scores) > 1e-7;
  return where(counts, make(ir::Softmax{1}, {where(counts, scores, scores.like(-INFINITY))}), scores.like(0));
}

Term features_of(const Node& n) {
  const Term x = n.input(0, 1, 2);
  if (!is_float(x.dtype()) && !is_integer(x.dtype())) fail("its input holds {}, and not numbers", name_of(x.dtype()));
  return x.with_rank(2);
}

Term weights_of(const Node& n, const char* name, const Shape& shape) {
  const std::vector<float> values = n.reals(name);
  n.require(equal(product(shape), std::ssize(values)),
            fmt::format("the attribute '{}' has {} values, but it must have {{}}", name, values.size()),
            {product(shape)});
  return n.constant(flat_tensor(values)).reshape(shape);
}

Term labels_of(const Node& n, const char* integer_labels) {
  const std::vector<std::string> names = n.texts("classlabels_strings");
  const Ints numbers = n.integers(integer_labels, {});
  if (names.empty() == numbers.empty()) fail("it needs either 'classlabels_strings' or '{}'", integer_labels);
  return names.empty() ? n.constant(flat_tensor(numbers)) : n.strings(names);
}

Terms classified(const Node& n, Term labels, Term ranks, Term scores) {
  n.require(equal(ranks.dim(1), labels.count()), "it scores {} classes, but it has {} labels",
            {ranks.dim(1), labels.count()});
  return {labels.gather(0, make(ir::ArgReduce{1}, {ranks}).squeeze(1)),
          transformed(scores, transform_of(n)).cast(DType::Float32)};
}

}  // namespace ranvier::onnx
