// The operators on 8-bit activations that ONNX Runtime's quantiser writes.
#include "onnx/ops/family.h"
#include "onnx/ops/microsoft/layers.h"
#include "onnx/ops/window.h"

namespace ranvier::onnx {
namespace {

Term optional_scalar(const Node& n, size_t index) { return n.has(index) ? n.scalar(index) : Term(); }

// The input at `index`, which its scale and zero point follow.
Term real_input(const Node& n, size_t index) {
  return dequantized({n.input(index), n.scalar(index + 1), optional_scalar(n, index + 2)});
}

// By the scale at `index`, and the zero point after it.
Terms requantized(const Node& n, Term y, size_t index, DType dtype) {
  const Term zero = n.has(index + 1) ? n.scalar(index + 1) : n.zeros(dtype, {});
  return {lower_as(n, "QuantizeLinear", {y, n.scalar(index), zero})};
}

// QLinearNAME is the standard NAME between a dequantisation and a quantisation.
Term lower_plain(const Node& n, const Terms& inputs) {
  return lower_as(n, n.op_type().substr(std::string_view("QLinear").size()), inputs);
}

Terms qlinear_unary(const Node& n) {
  const bool is_last = n.flag("channels_last");
  const Term x = real_input(n, 0);
  const Term y = lower_plain(n, {is_last ? channels_first(x) : x});
  return requantized(n, is_last ? channels_last(y) : y, 3, n.input(0).dtype());
}

Terms qlinear_binary(const Node& n) {
  return requantized(n, lower_plain(n, {real_input(n, 0), real_input(n, 3)}), 6, n.input(0).dtype());
}

Terms qlinear_softmax(const Node& n) {
  const Term x = real_input(n, 0);
  const int64_t axis = x.axis(n.integer("axis", -1));
  const Term rows = n.integer("opset") >= 13 ? x : x.reshape(x.dims(0, axis) + Shape{product(x.dims(axis, x.rank()))});
  return requantized(n, make(ir::Softmax{axis}, {rows}).reshape(x.shape()), 3, n.input(0).dtype());
}

Terms qlinear_where(const Node& n) {
  return requantized(n, where(n.input(0), real_input(n, 1), real_input(n, 4)), 7, n.input(1).dtype());
}

Terms qlinear_concat(const Node& n) {
  Terms parts{real_input(n, 2)};
  for (size_t index = 5; index < n.input_count(); index += 3) parts.push_back(real_input(n, index));
  return requantized(n, lower_plain(n, parts), 0, n.input(2).dtype());
}

Terms qgemm(const Node& n) {
  const auto operand = [&](size_t index, const char* transposed) {
    const Term x = n.input(index, 2, 2);
    return Quantized{n.flag(transposed) ? x.transpose({1, 0}) : x, n.input(index + 1), n.optional(index + 2)};
  };
  const Quantized a = operand(0, "transA");
  const Quantized b = operand(3, "transB");
  Term y = quantized_product(n, a, b);
  if (n.has(6)) y = y + dequantized({n.input(6), a.scale * b.scale});
  y = y * n.real("alpha", 1);
  return n.has(7) ? requantized(n, y, 7, a.codes.dtype()) : Terms{y};
}

Terms dynamic_quantize_mat_mul(const Node& n) {
  const Terms a = standard_operator("DynamicQuantizeLinear").lower(n.with_inputs({n.input(0)}));
  return {plus_input(n, quantized_product(n, {a[0], a[1], a[2]}, {n.input(1), n.input(2), n.optional(3)}), 4)};
}

Terms mat_mul_integer_to_float(const Node& n) {
  const Term y =
      quantized_product(n, {n.input(0), n.input(2), optional_scalar(n, 4)}, {n.input(1), n.input(3), n.optional(5)});
  return {plus_input(n, y.cast(n.input(2).dtype()), 6)};
}

template <bool kQuantize>
Terms convert(const Node& n) {
  return {lower_as(n, kQuantize ? "QuantizeLinear" : "DequantizeLinear", {n.input(0), n.input(1), n.optional(2)})};
}

constexpr Operator kQuantizedLayersOperators[] = {
    {"DequantizeLinear", 1, convert<false>, kMicrosoftDomain},
    {"DynamicQuantizeMatMul", 1, dynamic_quantize_mat_mul, kMicrosoftDomain},
    {"MatMulIntegerToFloat", 1, mat_mul_integer_to_float, kMicrosoftDomain},
    {"QGemm", 1, qgemm, kMicrosoftDomain},
    {"QLinearAdd", 1, qlinear_binary, kMicrosoftDomain},
    {"QLinearAveragePool", 1, qlinear_unary, kMicrosoftDomain},
    {"QLinearConcat", 1, qlinear_concat, kMicrosoftDomain},
    {"QLinearGlobalAveragePool", 1, qlinear_unary, kMicrosoftDomain},
    {"QLinearLeakyRelu", 1, qlinear_unary, kMicrosoftDomain},
    {"QLinearMul", 1, qlinear_binary, kMicrosoftDomain},
    {"QLinearSigmoid", 1, qlinear_unary, kMicrosoftDomain},
    {"QLinearSoftmax", 1, qlinear_softmax, kMicrosoftDomain},
    {"QLinearWhere", 1, qlinear_where, kMicrosoftDomain},
    {"QuantizeLinear", 1, convert<true>, kMicrosoftDomain},
};

}  // namespace

Term dequantized(const Quantized& x) {
  const Term codes = x.codes.cast(DType::Float32);
  return (x.zero ? codes - x.zero.cast(DType::Float32) : codes) * x.scale.cast(DType::Float32);
}

Term quantized_product(const Node& n, const Quantized& a, const Quantized& b) {
  const Term sums = lower_as(n, "MatMulInteger", {a.codes, b.codes, a.zero, b.zero});
  return dequantized({sums, a.scale.widened() * b.scale.widened()});
}

std::span<const Operator> quantized_layers_operators() { return kQuantizedLayersOperators; }

}  // namespace ranvier::onnx
