#include "onnx/ops/activation.h"

#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

template <Fn kFn>
Terms plain(const Node& n) {
  return {map(kFn, n.input(0))};
}

using Formula = Term (*)(const Node& n, Term x);

template <Formula kFormula>
Terms wide(const Node& n) {
  return {kFormula(n, n.input(0).widened()).cast(n.input(0).dtype())};
}

Term celu(const Node& n, Term x) {
  const double alpha = n.real("alpha", 1);
  return where(x < 0, map(Fn::Expm1, x / alpha) * alpha, x);
}

Term elu_of(const Node& n, Term x) { return elu(x, n.real("alpha", 1)); }
Term gelu(const Node& n, Term x) { return map(n.choice("approximate", {"none", "tanh"}) ? Fn::GeluTanh : Fn::Gelu, x); }
Term hard_sigmoid_of(const Node& n, Term x) { return hard_sigmoid(x, n.real("alpha", 0.2F), n.real("beta", 0.5F)); }
Term leaky_relu_of(const Node& n, Term x) { return leaky_relu(x, n.real("alpha", 0.01F)); }
Term mish(const Node& /*n*/, Term x) { return x * map(Fn::Tanh, map(Fn::Softplus, x)); }
Term selu(const Node& n, Term x) { return elu(x, n.real("alpha", 1.67326319F)) * n.real("gamma", 1.05070102F); }
Term softsign_of(const Node& /*n*/, Term x) { return softsign(x); }
Term thresholded_relu_of(const Node& n, Term x) { return thresholded_relu(x, n.real("alpha", 1)); }

Term swish(const Node& n, Term x) {
  const double alpha = n.real("alpha", 1);
  return alpha == 1 ? map(Fn::Silu, x) : x * map(Fn::Sigmoid, x * alpha);
}

template <Formula kGate>
Term gated(const Node& n, Term x) {
  return kGate(n, x) * n.input(1).widened();
}

Term shrink(const Node& n, Term x) {
  if (is_integer(x.dtype())) x = x.cast(DType::Float64);
  const double bias = n.real("bias", 0);
  const double limit = n.real("lambd", 0.5F);
  return where(x < -limit, x + bias, where(x > limit, x - bias, x.like(0)));
}

Terms prelu(const Node& n) {
  const Term x = n.input(0);
  return {where(x < 0, x * n.input(1), x)};
}

// Before opset 13 the axes from `axis` on count as one.
Terms over_rows(const Node& n, Term (*apply)(const Node& n, Term x, int64_t axis)) {
  const Term x = n.input(0, 1);
  const int64_t axis = x.axis(n.integer("axis", n.version() < 13 ? 1 : -1));
  if (n.version() >= 13) return {apply(n, x, axis)};
  return {apply(n, x.reshape(x.dims(0, axis) + Shape{product(x.dims(axis, x.rank()))}), axis).reshape(x.shape())};
}

template <bool kLog>
Terms softmax(const Node& n) {
  return over_rows(n, [](const Node&, Term x, int64_t axis) { return make(ir::Softmax{axis, kLog}, {x}); });
}

Terms hardmax(const Node& node) {
  return over_rows(node, [](const Node& n, Term x, int64_t axis) {
    const Term positions = n.iota(x.dim(axis)).along(axis, x.rank());
    return map(Fn::Equal, make(ir::ArgReduce{axis}, {x}), positions).cast(x.dtype());
  });
}

constexpr Operator kActivationOperators[] = {
    {"Celu", 12, wide<celu>},
    {"Elu", 6, wide<elu_of>},
    {"GeGLU", 29, wide<gated<gelu>>},
    {"Gelu", 20, wide<gelu>},
    {"HardSigmoid", 6, wide<hard_sigmoid_of>},
    {"HardSwish", 14, plain<Fn::HardSwish>},
    {"Hardmax", 1, hardmax},
    {"LeakyRelu", 6, wide<leaky_relu_of>},
    {"LogSoftmax", 1, softmax<true>},
    {"Mish", 18, wide<mish>},
    {"PRelu", 7, prelu},
    {"Relu", 6, plain<Fn::Relu>},
    {"Selu", 6, wide<selu>},
    {"Shrink", 9, wide<shrink>},
    {"Sigmoid", 6, plain<Fn::Sigmoid>},
    {"Softmax", 1, softmax<false>},
    {"Softplus", 1, plain<Fn::Softplus>},
    {"Softsign", 1, wide<softsign_of>},
    {"SwiGLU", 28, wide<gated<swish>>},
    {"Swish", 24, wide<swish>},
    {"Tanh", 6, plain<Fn::Tanh>},
    {"ThresholdedRelu", 10, wide<thresholded_relu_of>},
};

}  // namespace

Term elu(Term x, double alpha) { return where(x < 0, map(Fn::Expm1, x) * alpha, x); }
Term hard_sigmoid(Term x, double alpha, double beta) { return clip(x * alpha + beta, 0, 1); }
Term leaky_relu(Term x, double alpha) { return where(x < 0, x * alpha, x); }
Term softsign(Term x) { return x / (map(Fn::Abs, x) + 1); }
Term thresholded_relu(Term x, double alpha) { return where(x > alpha, x, x.like(0)); }

std::span<const Operator> activation_operators() { return kActivationOperators; }

}  // namespace ranvier::onnx
