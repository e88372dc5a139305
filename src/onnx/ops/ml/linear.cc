// Linear models and support vector machines.
#include <cmath>
#include <numeric>

#include "onnx/ops/callback.h"
#include "onnx/ops/family.h"
#include "onnx/ops/ml/scores.h"

namespace ranvier::onnx {
namespace {

Term float_features(const Node& n) { return features_of(n).cast(DType::Float32); }

// An attribute that holds `count` vectors, each as long as a row of x.
Term vectors_of(const Node& n, const char* name, int64_t count, Term x) {
  if (count < 1) fail("it needs at least one vector in '{}'", name);
  const int64_t width = std::ssize(n.reals(name)) / count;
  n.require(equal(x.dim(1), width), "it takes {} features, but the input has {}", {width, x.dim(1)});
  return weights_of(n, name, {count, width});
}

Term dots(Term x, Term vectors) { return matmul(x, vectors.transpose({1, 0})); }

Term linear_scores(const Node& n, int64_t targets) {
  const Term x = float_features(n);
  const Term y = dots(x, vectors_of(n, "coefficients", targets, x));
  return n.reals("intercepts").empty() ? y : y + weights_of(n, "intercepts", {targets});
}

Terms linear_regressor(const Node& n) {
  return {transformed(linear_scores(n, n.integer("targets", 1)), transform_of(n))};
}

Terms linear_classifier(const Node& n) {
  const Term labels = labels_of(n, "classlabels_ints");
  const int64_t classes = labels.count().constant();
  const int64_t intercepts = std::ssize(n.reals("intercepts"));
  Term scores = linear_scores(n, intercepts > 0 ? intercepts : classes);
  if (intercepts == 1 && classes == 2) scores = both_sides(scores);
  return classified(n, labels, scores, scores);
}

// exp(-gamma * |x - vector|^2), by way of one product.
Term radial_basis(const Node& n, Term x, Term vectors, double gamma) {
  // The squares cancel, so they are taken from the middle, and in float64 where the exponent would lose 1e-5 even so.
  constexpr double kLargestSafeExponent = 100;
  const auto squares = [](Term rows) { return (rows * rows).reduce(Reduction::Sum, {1}); };
  const Term middle = vectors.reduce(Reduction::Mean, {0});
  const std::optional<Tensor> spread =
      n.builder().contents(squares(vectors - middle).reduce(Reduction::Max, {0}).value());
  const bool is_safe = spread && std::abs(gamma) * *spread->as<float>() < kLargestSafeExponent;
  const DType dtype = is_safe ? DType::Float32 : DType::Float64;
  x = x.cast(dtype) - middle.cast(dtype);
  vectors = vectors.cast(dtype) - middle.cast(dtype);
  const Term distances = squares(x) + squares(vectors).transpose({1, 0}) - dots(x, vectors) * 2;
  return map(Fn::Exp, (distances * -gamma).cast(DType::Float32));
}

// [rows, count]: the kernel of each row with each support vector.
Term kernels_of(const Node& n, int64_t count) {
  const Term x = float_features(n);
  const Term vectors = vectors_of(n, "support_vectors", count, x);
  std::vector<float> parameters = n.reals("kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0];
  const auto shifted = [&] { return dots(x, vectors) * gamma + parameters[1]; };
  switch (n.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})) {
    case 0: return dots(x, vectors);
    case 1: return map(Fn::Pow, shifted(), x.like(parameters[2]));
    case 2: return radial_basis(n, x, vectors, gamma);
    default: return map(Fn::Tanh, shifted());
  }
}

Terms svm_regressor(const Node& n) {
  const int64_t count = n.integer("n_supports", 0);
  const Term x = count > 0 ? kernels_of(n, count) : float_features(n);
  const Term y = dots(x, vectors_of(n, "coefficients", 1, x)) + weights_of(n, "rho", {1});
  return {transformed(n.flag("one_class") ? where(y > 0, y.like(1), y.like(-1)) : y, transform_of(n))};
}

// Each class meets each other in a pair. Pairs are in the order (0, 1), (0, 2)... (1, 2)...; a *side* is a class in one
// of its pairs, and they are in the order of a table [classes, classes - 1].
struct Pairs {
  explicit Pairs(int64_t classes) : of_side(classes * (classes - 1)), side_is_first(of_side.size()) {
    for (int64_t i = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j) {
        first_sides.push_back(i * (classes - 1) + j - 1);
        second_sides.push_back(j * (classes - 1) + i);
        of_side[first_sides.back()] = of_side[second_sides.back()] = std::ssize(first_sides) - 1;
        side_is_first[first_sides.back()] = 1;
      }
    }
  }

  Ints first_sides;
  Ints second_sides;
  Ints of_side;
  Ints side_is_first;
};

// The probabilities `p` that best explain the chance of the first class of each pair, by the second method of Wu, Lin
// and Weng (2004): they minimise p'Qp. It stops as early as LIBSVM does, with which such models are trained.
void couple(const float* chances, std::span<float> p, std::vector<double>& q) {
  constexpr int kMostSweeps = 100;
  const size_t classes = p.size();
  q.assign(classes * classes, 0);
  for (size_t i = 0; i < classes; ++i) {
    for (size_t j = i + 1; j < classes; ++j) {
      const double chance = *chances++;
      q[i * classes + i] += (1 - chance) * (1 - chance);
      q[j * classes + j] += chance * chance;
      q[i * classes + j] = q[j * classes + i] = -chance * (1 - chance);
    }
  }
  std::fill(p.begin(), p.end(), 1.0F / static_cast<float>(classes));
  const auto slope = [&](size_t i) { return std::inner_product(p.begin(), p.end(), &q[i * classes], 0.0); };
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    double value = 0;
    for (size_t i = 0; i < classes; ++i) value += p[i] * slope(i);
    double error = 0;
    for (size_t i = 0; i < classes; ++i) error = std::max(error, std::abs(slope(i) - value));
    if (error < 0.005 / static_cast<double>(classes)) return;
    for (size_t i = 0; i < classes; ++i) {
      const double before = slope(i);
      const double step = (value - before) / q[i * classes + i];
      value = (value + step * (value + before)) / ((1 + step) * (1 + step));
      p[i] += static_cast<float>(step);
      for (float& each : p) each /= static_cast<float>(1 + step);
    }
  }
}

Term probabilities_of(const Node& n, Term margins, int64_t classes) {
  const Term odds = margins * weights_of(n, "prob_a", {margins.dim(1)}) + weights_of(n, "prob_b", {margins.dim(1)});
  const auto run = [classes](const std::vector<Tensor>& inputs, StringPool&) {
    const Tensor& chances = inputs[0];
    const Tensor result = Tensor::allocate(DType::Float32, {chances.shape[0], classes});
    std::vector<double> scratch;
    for (int64_t row = 0; row < chances.shape[0]; ++row) {
      couple(chances.as<float>() + row * chances.shape[1], std::span(result.as<float>() + row * classes, classes),
             scratch);
    }
    return std::vector{result};
  };
  const Term chances = clip(map(Fn::Sigmoid, -odds), 1e-7, 1 - 1e-7);
  return call(n, {chances}, {DType::Float32}, run)[0].reshape({margins.dim(0), classes});
}

// [rows, classes * (classes - 1)]: what the support vectors of each side add to the margin of its pair.
Term sides_of(const Node& n, const Ints& counts) {
  for (const int64_t count : counts) {
    if (!kSizeRange.contains(count)) fail("'vectors_per_class' holds {}, which is no count", count);
  }
  const int64_t total = std::accumulate(counts.begin(), counts.end(), int64_t{0});
  const Term kernels = kernels_of(n, total);
  const Term coefficients = weights_of(n, "coefficients", {std::ssize(counts) - 1, total});
  Terms sides;
  int64_t start = 0;
  for (const int64_t count : counts) {
    sides.push_back(dots(kernels.slice(1, start, count), coefficients.slice(1, start, count)));
    start += count;
  }
  return concat(sides, 1);
}

Terms svm_classifier(const Node& n) {
  const Term labels = labels_of(n, "classlabels_ints");
  const int64_t classes = labels.count().constant();
  const Ints counts = n.integers("vectors_per_class", {});
  if (counts.empty()) {
    const Term x = float_features(n);
    const Term scores = dots(x, vectors_of(n, "coefficients", classes, x)) + weights_of(n, "rho", {1});
    return classified(n, labels, scores, scores);
  }
  if (classes < 2 || counts.size() != classes) fail("it needs two classes or more, and 'vectors_per_class' for each");
  const Term rho = weights_of(n, "rho", {classes * (classes - 1) / 2});
  const Pairs pairs(classes);
  const auto listed = [&](const Ints& values) { return n.constant(flat_tensor(values)); };
  const Term sides = sides_of(n, counts);
  const Term margins = sides.gather(1, listed(pairs.first_sides)) + sides.gather(1, listed(pairs.second_sides)) + rho;
  const Term wins =
      map(Fn::Equal, margins.gather(1, listed(pairs.of_side)) > 0, listed(pairs.side_is_first).cast(DType::Bool));
  const Term votes =
      wins.cast(DType::Float32).reshape({margins.dim(0), classes, classes - 1}).reduce(Reduction::Sum, {2}).squeeze(2);
  if (!n.reals("prob_a").empty()) return classified(n, labels, votes, probabilities_of(n, margins, classes));
  return classified(n, labels, votes, classes == 2 ? both_sides(margins) : margins);
}

constexpr Operator kLinearModelsOperators[] = {
    {"LinearClassifier", 1, linear_classifier, kClassicalDomain},
    {"LinearRegressor", 1, linear_regressor, kClassicalDomain},
    {"SVMClassifier", 1, svm_classifier, kClassicalDomain},
    {"SVMRegressor", 1, svm_regressor, kClassicalDomain},
};

}  // namespace

std::span<const Operator> linear_models_operators() { return kLinearModelsOperators; }

}  // namespace ranvier::onnx
