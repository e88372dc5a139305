// Each of these is arithmetic on one source of uniform numbers.
#include <bit>
#include <mutex>
#include <numbers>
#include <random>

#include "onnx/ops/callback.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

// float64, from 0 up to but not including 1. A seed fixes the first run; later runs go on from there.
Term uniform(const Node& n, const Shape& shape, std::optional<uint64_t> seed) {
  struct Source {
    std::mutex mutex;
    std::mt19937_64 engine;
  };
  const auto source = std::make_shared<Source>();
  source->engine.seed(seed ? *seed : std::random_device()());
  const auto draw = [source](const std::vector<Tensor>& inputs, StringPool&) {
    const Tensor numbers = Tensor::allocate(DType::Float64, {*inputs[0].as<int64_t>()});
    const std::lock_guard lock(source->mutex);
    for (double& number : std::span(numbers.as<double>(), numbers.count()))
      number = static_cast<double>(source->engine() >> 11) * 0x1p-53;
    return std::vector{numbers};
  };
  return call(n, {n.index(product(shape))}, {DType::Float64}, draw, false)[0].reshape(shape);
}

Term uniform(const Node& n, const Shape& shape) {
  return uniform(n, shape,
                 n.has_attribute("seed") ? std::optional(std::bit_cast<uint64_t>(n.real("seed"))) : std::nullopt);
}

Term spread_evenly(const Node& n, const Shape& shape) {
  return uniform(n, shape) * (n.real("high", 1) - n.real("low", 0)) + n.real("low", 0);
}

// The Box-Muller transform.
Term spread_normally(const Node& n, const Shape& shape) {
  const Term pairs = uniform(n, Shape{2} + shape);
  const Term radius = map(Fn::Sqrt, map(Fn::Log1p, -pairs.at(0, 0)) * -2);
  return radius * map(Fn::Cos, pairs.at(0, 1) * (2 * std::numbers::pi)) * n.real("scale", 1) + n.real("mean", 0);
}

template <Term (*kDraw)(const Node&, const Shape&)>
Terms of_shape(const Node& n) {
  return {kDraw(n, to_dims(n.integers("shape"))).cast(n.dtype("dtype", DType::Float32))};
}

template <Term (*kDraw)(const Node&, const Shape&)>
Terms like_input(const Node& n) {
  return {kDraw(n, n.input(0).shape()).cast(n.dtype("dtype", n.input(0).dtype()))};
}

Term bernoulli(const Node& n, const Shape& shape) { return uniform(n, shape) < n.input(0).cast(DType::Float64); }

Terms multinomial(const Node& n) {
  const Term logits = n.input(0, 2, 2).cast(DType::Float64);
  const Term bounds = make(ir::Cumulate{Reduction::Sum, 1}, {make(ir::Softmax{1}, {logits})}).unsqueeze(1);
  const Term draws = uniform(n, {logits.dim(0), n.integer("sample_size", 1), 1}) * bounds.reduce(Reduction::Max, {2});
  return {(bounds <= draws).cast(n.dtype("dtype", DType::Int32)).reduce(Reduction::Sum, {2}).squeeze(2)};
}

Terms dropout(const Node& n) {
  const Term x = n.input(0);
  if (!n.has(2) || n.constant_integer(2) == 0)
    return {x, n.number(n.version() < 10 ? x.dtype() : DType::Bool, 1).broadcast(x.shape())};
  const Term ratio = n.has(1) ? n.scalar(1).cast(DType::Float64) : n.number(DType::Float64, 0.5);
  const Term kept =
      ratio <=
      uniform(n, x.shape(), n.has_attribute("seed") ? std::optional<uint64_t>(n.integer("seed")) : std::nullopt);
  return {(x.widened() * (kept.cast(DType::Float64) / (1 - ratio)).cast(x.widened().dtype())).cast(x.dtype()), kept};
}

constexpr Operator kRandomOperators[] = {
    {"Bernoulli", 15, like_input<bernoulli>},
    {"Dropout", 7, dropout},
    {"Multinomial", 7, multinomial},
    {"RandomNormal", 1, of_shape<spread_normally>},
    {"RandomNormalLike", 1, like_input<spread_normally>},
    {"RandomUniform", 1, of_shape<spread_evenly>},
    {"RandomUniformLike", 1, like_input<spread_evenly>},
};

}  // namespace

std::span<const Operator> random_operators() { return kRandomOperators; }

}  // namespace ranvier::onnx
