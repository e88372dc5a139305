#include <cmath>

#include "onnx/faults.h"
#include "onnx/ops/family.h"
#include "onnx/ops/product.h"
#include "onnx/ops/window.h"

namespace ranvier::onnx {
namespace {

// Input `index`, which holds quantised values of the type of its zero point. Casting would hide a float in its place.
Term codes(const Node& n, size_t index, size_t zero_index) {
  const Term x = n.input(index);
  if (is_float(x.dtype()) && bits_of(x.dtype()) > 8) {
    fail_with_remedy(fmt::format("input {} must hold quantised values, but it holds {}", index, name_of(x.dtype())),
                     "if an input of the model was retyped, give it its first type again");
  }
  if (n.has(zero_index) && n.input(zero_index).dtype() != x.dtype()) {
    fail("input {} holds {}, but its zero point is {}", index, name_of(x.dtype()),
         name_of(n.input(zero_index).dtype()));
  }
  return x;
}

// A scale or zero point, which is one value, one for each position of an axis, or one for each block along it.
Term spread(const Node& n, Term parameter, Term x) {
  const int64_t block = n.integer("block_size", 0);
  if (parameter.count() == 1) return parameter.reshape({});
  if (parameter.rank() == 1 && block <= 0)
    return x.rank() == 1 ? parameter : parameter.along(n.integer("axis", 1), x.rank());
  if (block <= 0) fail("a scale of shape {} needs the attribute 'block_size'", to_string(parameter.shape()));
  const int64_t axis = x.axis(n.integer("axis", 1));
  Shape shape = x.shape();
  shape[axis] = ceil_div(x.dim(axis), block);
  const Term blocks = n.shaped(parameter, shape, "a scale or zero point");
  const Shape before = x.dims(0, axis);
  const Shape after = x.dims(axis + 1, x.rank());
  return blocks.unsqueeze(axis + 1)
      .broadcast(before + Shape{shape[axis], block} + after)
      .reshape(before + Shape{shape[axis] * block} + after)
      .slice(axis, 0, x.dim(axis));
}

// Rounds halves to even, adds the zero point, which may be left out, and saturates.
Term round_to(Term scaled, Term zero, DType dtype, bool saturate = true) {
  Term y = scaled.widened();
  if (is_integer(dtype)) y = map(Fn::Round, y);
  if (zero && uniform_value(zero.value()) != 0) y = y + zero.cast(y.dtype());
  if (!is_integer(dtype)) return make(ir::Map{Fn::Cast, dtype, saturate}, {y});
  const double count = std::ldexp(1, bits_of(dtype));
  const double low = is_signed_integer(dtype) ? -count / 2 : 0;
  return clip(bits_of(dtype) > 24 ? y.cast(DType::Float64) : y, low, low + count - 1).cast(dtype);
}

Terms quantize(const Node& n) {
  const Term x = n.input(0);
  const Term scale = spread(n, n.input(1), x);
  const Term zero = n.has(2) ? spread(n, n.input(2), x) : Term();
  const bool is_plain_float = is_float(scale.dtype()) && bits_of(scale.dtype()) >= 16;
  const DType precision = n.dtype("precision", is_plain_float ? scale.dtype() : DType::Float32);
  const DType dtype = zero ? zero.dtype() : n.dtype("output_dtype", DType::UInt8);
  return {round_to(x.cast(precision) / scale.cast(precision), zero, dtype, n.flag("saturate", true))};
}

Terms dequantize(const Node& n) {
  const Term x = codes(n, 0, 2);
  const Term scale = spread(n, n.input(1), x);
  Term y = x.cast(DType::Float32);
  if (n.has(2) && uniform_value(n.input(2).value()) != 0) y = y - spread(n, n.input(2), x).cast(DType::Float32);
  const DType dtype = n.dtype("output_dtype", bits_of(scale.dtype()) < 16 ? DType::Float32 : scale.dtype());
  return {(y * scale.cast(DType::Float32)).cast(dtype)};
}

// Gives the codes, the scale and the zero point.
Terms dynamic_quantize(const Node& n) {
  const Term x = n.input(0);
  const auto extreme = [&](Reduction reduction, Fn fn) {
    return map(fn, x.reduce(reduction, axis_range(0, x.rank())).reshape({}), x.like(0));
  };
  const Term low = extreme(Reduction::Min, Fn::Min);
  const Term span = extreme(Reduction::Max, Fn::Max) - low;
  const Term scale = where(span > 0, span / 255, x.like(1));
  const Term zero = round_to(-(low / scale), Term(), DType::UInt8);
  return {round_to(x / scale, zero, DType::UInt8), scale, zero};
}

// An input less its zero point, which may have a value for each position of `axis`.
Term centered(const Node& n, size_t index, size_t zero_index, int64_t axis, DType dtype) {
  n.input(index, 1);
  const Term x = codes(n, index, zero_index).cast(dtype);
  if (!n.has(zero_index)) return x;
  const Term zero = n.input(zero_index).cast(dtype);
  return x - (zero.rank() == 1 ? zero.along(axis, x.rank()) : zero);
}

Term per_axis_scale(const Node& n, size_t index, int64_t axis, int rank) {
  const Term scale = n.input(index).cast(DType::Float32);
  return scale.rank() == 1 ? scale.along(axis, rank) : scale;
}

Terms mat_mul_integer(const Node& n) {
  return {numpy_matmul(centered(n, 0, 2, -2, DType::Int32), centered(n, 1, 3, -1, DType::Int32))};
}

Terms qlinear_mat_mul(const Node& n) {
  const DType wide = is_integer(n.input(0).dtype()) && is_integer(n.input(3).dtype()) ? DType::Int32 : DType::Float32;
  const Term sums = numpy_matmul(centered(n, 0, 2, -2, wide), centered(n, 3, 5, -1, wide));
  const Term scale = per_axis_scale(n, 1, -2, 2) * per_axis_scale(n, 4, -1, 2) / per_axis_scale(n, 6, -2, 2);
  const Term zero = n.input(7);
  return {round_to(sums.cast(DType::Float32) * scale, zero.rank() == 1 ? zero.along(-2, 2) : zero, zero.dtype())};
}

Term integer_convolution(const Node& n, size_t x_zero, size_t weights, size_t weights_zero) {
  const int rank = n.input(0, 3).rank();
  n.input(weights, rank, rank);
  return convolve(n, centered(n, 0, x_zero, 1, DType::Int32), centered(n, weights, weights_zero, 0, DType::Int32));
}

Terms conv_integer(const Node& n) { return {integer_convolution(n, 2, 1, 3)}; }

Terms qlinear_conv(const Node& n) {
  Term sums = integer_convolution(n, 2, 3, 5);
  if (n.has(8)) sums = sums + n.shaped(n.input(8), {sums.dim(1)}, "the bias").along(1, sums.rank());
  const Term scale = n.scalar(1) * per_axis_scale(n, 4, 1, sums.rank()) / n.scalar(6);
  return {round_to(sums.cast(DType::Float32) * scale, n.scalar(7), n.input(7).dtype())};
}

constexpr Operator kQuantizationOperators[] = {
    {"ConvInteger", 10, conv_integer},
    {"DequantizeLinear", 10, dequantize},
    {"DynamicQuantizeLinear", 11, dynamic_quantize},
    {"MatMulInteger", 10, mat_mul_integer},
    {"QLinearConv", 10, qlinear_conv},
    {"QLinearMatMul", 10, qlinear_mat_mul},
    {"QuantizeLinear", 10, quantize},
};

}  // namespace

std::span<const Operator> quantization_operators() { return kQuantizationOperators; }

}  // namespace ranvier::onnx
