#include <cmath>

#include "onnx/ops/family.h"
#include "onnx/ops/product.h"
#include "onnx/ops/window.h"

namespace ranvier::onnx {
namespace {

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
  const Term x = n.input(0);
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
  const Term x = n.input(index, 1).cast(dtype);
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

Terms scaled_product(const Node& n, Term a, Term a_scale, size_t b_scale, size_t b_zero, size_t bias) {
  const Term sums = numpy_matmul(a, centered(n, 1, b_zero, -1, DType::Int32)).cast(DType::Float32);
  const Term y = (sums * (a_scale * per_axis_scale(n, b_scale, -1, 2))).cast(n.input(b_scale).dtype());
  return {n.has(bias) ? y + n.input(bias) : y};
}

Terms dynamic_quantize_mat_mul(const Node& n) {
  const Terms a = dynamic_quantize(n);
  return scaled_product(n, a[0].cast(DType::Int32) - a[2].cast(DType::Int32), a[1], 2, 3, 4);
}

Terms mat_mul_integer_to_float(const Node& n) {
  return scaled_product(n, centered(n, 0, 4, -1, DType::Int32), per_axis_scale(n, 2, -1, 2), 3, 5, 6);
}

// The codes in each of `rows` rows of bytes, lowest bits first.
Term unpack_rows(const Node& n, Term bytes, int64_t rows, int64_t bits) {
  std::vector<uint8_t> shifts;
  for (int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(shift);
  const Dim width = floor_div(bytes.count(), rows);
  const Term shifted = map(Fn::ShiftRight, bytes.reshape({rows, width, 1}), n.constant(flat_tensor(shifts)));
  return (shifted & bytes.like((1 << bits) - 1)).reshape({rows, width * (8 / bits)});
}

Terms mat_mul_n_bits(const Node& n) {
  n.accept_only({"K", "N", "bits", "block_size", "accuracy_level"});
  const int64_t bits = n.integer("bits", 4);
  const int64_t block = n.integer("block_size");
  const int64_t columns = n.integer("N");
  if ((bits != 2 && bits != 4 && bits != 8) || block < 1 || columns < 1)
    fail("'bits' must be 2, 4 or 8, and 'block_size' and 'N' positive");
  if (n.has(4)) fail("its input 'g_idx' is not supported");
  const Dim blocks = ceil_div(n.integer("K"), block);
  const Term scales = n.input(2).reshape({columns, blocks, 1});
  Term zero = scales.like(1 << (bits - 1));
  if (n.has(3)) {
    const Term given = n.input(3);
    zero = given.dtype() == DType::UInt8 ? unpack_rows(n, given, columns, bits) : given.reshape({columns, blocks});
    zero = zero.pad(1, 0, min(blocks - zero.dim(1), 0)).cast(scales.dtype()).reshape(scales.shape());
  }
  const Term codes = unpack_rows(n, n.input(1), columns, bits).reshape({columns, blocks, block}).cast(scales.dtype());
  const Term weights = ((codes - zero) * scales).reshape({columns, blocks * block}).slice(1, 0, n.integer("K"));
  const Term y = numpy_matmul(n.input(0, 1), weights.transpose({1, 0}));
  return {n.has(5) ? y + n.input(5) : y};
}

constexpr Operator kOperators[] = {
    {"ConvInteger", 10, conv_integer},
    {"DequantizeLinear", 1, dequantize, kMicrosoftDomain},
    {"DequantizeLinear", 10, dequantize},
    {"DynamicQuantizeLinear", 11, dynamic_quantize},
    {"DynamicQuantizeMatMul", 1, dynamic_quantize_mat_mul, kMicrosoftDomain},
    {"MatMulInteger", 10, mat_mul_integer},
    {"MatMulIntegerToFloat", 1, mat_mul_integer_to_float, kMicrosoftDomain},
    {"MatMulNBits", 1, mat_mul_n_bits, kMicrosoftDomain},
    {"QLinearConv", 10, qlinear_conv},
    {"QLinearMatMul", 10, qlinear_mat_mul},
    {"QuantizeLinear", 1, quantize, kMicrosoftDomain},
    {"QuantizeLinear", 10, quantize},
};

}  // namespace

std::span<const Operator> quantization_operators() { return kOperators; }

}  // namespace ranvier::onnx
