// Weights of a few bits, with a scale for each block. A product expands them once, when the device packs them.
#include "onnx/ops/family.h"
#include "onnx/ops/microsoft/layers.h"
#include "onnx/ops/product.h"

namespace ranvier::onnx {
namespace {

int64_t positive(const Node& n, const char* name, std::optional<int64_t> fallback = {}) {
  const int64_t value = n.integer(name, fallback);
  if (value < 1 || value > kSizeRange.high) fail("the attribute '{}' is {}, which is no size", name, value);
  return value;
}

int bits_of_codes(const Node& n) {
  const int64_t bits = n.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail("the attribute 'bits' is {}, but it must be 2, 4 or 8", bits);
  return static_cast<int>(bits);
}

// The codes in the bytes of the last axis, lowest bits first unless `high_first`.
Term unpacked(const Node& n, Term bytes, int bits, bool high_first = false) {
  if (bytes.dtype() != DType::UInt8) fail("packed weights must be uint8, but they are {}", name_of(bytes.dtype()));
  if (bits == 8) return bytes;
  std::vector<uint8_t> shifts;
  for (int shift = 0; shift < 8; shift += bits) shifts.push_back(high_first ? 8 - bits - shift : shift);
  const Term codes = map(Fn::ShiftRight, bytes.unsqueeze(-1), n.constant(flat_tensor(shifts)));
  return (codes & bytes.like((1 << bits) - 1)).reshape(bytes.dims(0, -1) + Shape{bytes.dim(-1) * (8 / bits)});
}

// Drops what pads the last axis.
Term first(const Node& n, Term x, Dim count) {
  n.require(less_equal(count, x.dim(-1)), "it needs {} values in a row, but it has {}", {count, x.dim(-1)});
  return x.slice(-1, 0, count);
}

// The blocks lie along the last axis, and the last may be short. The zero point may be one value, or left out.
Term expanded(const Node& n, const Quantized& x, int64_t block) {
  const Dim size = x.codes.dim(-1);
  if (size.is_constant()) block = std::clamp<int64_t>(size.constant(), 1, block);
  const Shape leading = x.codes.dims(0, -1);
  const Shape blocks = leading + Shape{ceil_div(size, block)};
  const Term codes = x.codes.pad(-1, 0, blocks.back() * block - size).reshape(blocks + Shape{block});
  const Term scale = n.shaped(x.scale, blocks, "the tensor of scales").unsqueeze(-1);
  const Term zero =
      x.zero && x.zero.rank() > 0 ? n.shaped(x.zero, blocks, "the tensor of zero points").unsqueeze(-1) : x.zero;
  return first(n, dequantized({codes, scale, zero}).reshape(leading + Shape{blocks.back() * block}), size);
}

Term middle_code(const Node& n, int bits) { return n.number(DType::Float32, 1 << (bits - 1)); }

Terms mat_mul_n_bits(const Node& n) {
  n.accept_only({"K", "N", "bits", "block_size", "accuracy_level"});
  const Term x = n.input(0, 1);
  const int bits = bits_of_codes(n);
  const int64_t block = positive(n, "block_size");
  const int64_t depth = positive(n, "K");
  const int64_t columns = positive(n, "N");
  const Dim blocks = ceil_div(depth, block);
  const auto rows = [&](size_t index, Dim width) { return n.input(index).reshape({columns, width}); };
  const auto packed_rows = [&](size_t index, Dim width) { return unpacked(n, rows(index, width), bits); };
  Quantized weights{packed_rows(1, blocks * ceil_div(block * bits, 8)), rows(2, blocks), middle_code(n, bits)};
  if (n.has(3)) {
    const bool is_packed = n.input(3).dtype() == DType::UInt8;
    weights.zero = is_packed ? first(n, packed_rows(3, ceil_div(blocks * bits, 8)), blocks) : rows(3, blocks);
  }
  Term real;
  if (n.has(4)) {
    // Each row of the weights names its block.
    const Term groups = first(n, n.input(4, 1, 1), depth);
    real = dequantized({first(n, weights.codes, depth), weights.scale.gather(1, groups),
                        n.has(3) ? weights.zero.gather(1, groups) : weights.zero});
  } else {
    real = first(n, expanded(n, weights, block), depth);
  }
  return {plus_input(n, numpy_matmul(x, real.cast(x.dtype()).transpose({1, 0})), 5)};
}

// What each code of bitsandbytes' two formats stands for.
std::vector<float> code_book(int64_t format) {
  if (format == 1) {
    return {-1.0F,       -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0.0F,
            0.07958030F, 0.16093020F,  0.24611230F,  0.33791524F,  0.44070983F,  0.56261700F,  0.72295684F,  1.0F};
  }
  if (format != 0) fail("the attribute 'quant_type' is {}, but it must be 0 (FP4) or 1 (NF4)", format);
  std::vector<float> values;
  for (const float sign : {1.0F, -1.0F}) {
    for (const float twelfths : {0.0F, 0.0625F, 8.0F, 12.0F, 4.0F, 6.0F, 2.0F, 3.0F}) {
      values.push_back(sign * twelfths / 12);
    }
  }
  return values;
}

Terms mat_mul_bnb4(const Node& n) {
  const Term x = n.input(0, 1);
  const Shape shape{positive(n, "N"), positive(n, "K")};
  const Term codes = first(n, unpacked(n, n.vector(1), 4, true), product(shape)).cast(DType::Int32);
  const Term values = n.constant(flat_tensor(code_book(n.integer("quant_type")))).gather(0, codes);
  const Term weights = expanded(n, {values, n.vector(2)}, positive(n, "block_size")).cast(x.dtype()).reshape(shape);
  return {numpy_matmul(x, n.flag("transB", true) ? weights.transpose({1, 0}) : weights)};
}

Terms gather_block_quantized(const Node& n) {
  const Term data = n.input(0, 1);
  const Term indices = n.input(1);
  const int64_t along = data.axis(n.integer("gather_axis", 0));
  const int64_t axis = data.axis(n.integer("quantize_axis", 1));
  const bool is_packed = data.dtype() == DType::UInt8;
  if (is_packed && axis != data.rank() - 1) fail("uint8 data is supported only where 'quantize_axis' is the last axis");
  const auto chosen = [&](Term x) { return x.gather(along, indices.reshape({indices.count()})); };
  // Where it can, it expands only the rows that it gathers.
  const auto operand = [&](size_t index) {
    const Term x = n.input(index, data.rank(), data.rank());
    return (along == axis ? x : chosen(x)).move_axis(axis, -1);
  };
  Quantized rows{operand(0), operand(2), n.has(3) ? operand(3) : Term()};
  if (is_packed) {
    const int bits = bits_of_codes(n);
    rows.codes = unpacked(n, rows.codes, bits);
    rows.zero = n.has(3) ? first(n, unpacked(n, rows.zero, bits), rows.scale.dim(-1)) : middle_code(n, bits);
  }
  Term y = expanded(n, rows, positive(n, "block_size", 128)).cast(rows.scale.dtype()).move_axis(-1, axis);
  if (along == axis) y = chosen(y);
  return {y.reshape(y.dims(0, along) + indices.shape() + y.dims(along + 1, y.rank()))};
}

constexpr Operator kBlockWeightsOperators[] = {
    {"GatherBlockQuantized", 1, gather_block_quantized, kMicrosoftDomain},
    {"MatMulBnb4", 1, mat_mul_bnb4, kMicrosoftDomain},
    {"MatMulNBits", 1, mat_mul_n_bits, kMicrosoftDomain},
};

}  // namespace

std::span<const Operator> block_weights_operators() { return kBlockWeightsOperators; }

}  // namespace ranvier::onnx
