// Small codes, packed densely into words.
#include <bit>

#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

// Each `group` codes are the digits of one number, which takes `width` bits.
struct Code {
  int64_t radix;
  int64_t group;
  int64_t width = 0;

  explicit Code(const Node& n) {
    const bool is_plain = n.has_attribute("bits");
    if (is_plain && (n.has_attribute("radix") || n.has_attribute("group_size")))
      fail("it takes 'bits', or 'radix' and 'group_size', but not both");
    radix = is_plain ? int64_t{1} << std::clamp<int64_t>(n.integer("bits"), 0, 9) : n.integer("radix");
    group = is_plain ? 1 : n.integer("group_size");
    bool fits = radix >= 2 && radix <= 256 && group >= 1;
    int64_t values = 1;
    for (int64_t i = 0; fits && i < group; ++i) fits = !__builtin_mul_overflow(values, radix, &values);
    if (!fits) fail("a code must have from 2 to 256 values, and a group of them must fit 63 bits");
    width = std::bit_width(static_cast<uint64_t>(values - 1));
  }
};

Term powers(const Node& n, int64_t radix, int64_t count) {
  Dims values{1};
  while (std::ssize(values) < count) values.push_back(values.back() * radix);
  return n.indices(values);
}

// These work along the last axis, with the least significant digit first.
Term to_digits(const Node& n, Term x, int64_t radix, int64_t each) {
  return map(Fn::Mod, x.unsqueeze(-1) / powers(n, radix, each), n.index(radix))
      .reshape(x.dims(0, -1) + Shape{x.dim(-1) * each});
}

Term from_digits(const Node& n, Term x, int64_t radix, int64_t each, Dim count) {
  const Term digits = x.pad(-1, 0, count * each - x.dim(-1)).reshape(x.dims(0, -1) + Shape{count, each});
  return (digits * powers(n, radix, each)).reduce(Reduction::Sum, {-1}).squeeze(-1);
}

int word_bits(DType dtype) {
  if (dtype != DType::UInt8 && dtype != DType::UInt32) fail("words are uint8 or uint32, and not {}", name_of(dtype));
  return bits_of(dtype);
}

Terms pack(const Node& n) {
  const Code code(n);
  const int64_t axis = n.integer("axis", -1);
  const DType word = n.dtype("output_type", DType::UInt8);
  const Term x = n.input(0, 1).move_axis(axis, -1).cast(DType::Int64);
  const Term bits =
      to_digits(n, from_digits(n, x, code.radix, code.group, ceil_div(x.dim(-1), code.group)), 2, code.width);
  return {
      from_digits(n, bits, 2, word_bits(word), ceil_div(bits.dim(-1), word_bits(word))).cast(word).move_axis(-1, axis)};
}

Terms unpack(const Node& n) {
  const Code code(n);
  const int64_t axis = n.integer("axis", -1);
  const Term words = n.input(0, 1).move_axis(axis, -1);
  const int each = word_bits(words.dtype());
  const Dim count = n.size(1, kSizeRange);
  const Dim groups = ceil_div(count, code.group);
  n.require(equal(ceil_div(groups * code.width, each), words.dim(-1)), "{} words do not hold exactly {} codes",
            {words.dim(-1), count});
  const Term numbers = from_digits(n, to_digits(n, words.cast(DType::Int64), 2, each), 2, code.width, groups);
  return {to_digits(n, numbers, code.radix, code.group).slice(-1, 0, count).cast(DType::UInt8).move_axis(-1, axis)};
}

constexpr Operator kPackingOperators[] = {
    {"Pack", 29, pack},
    {"Unpack", 29, unpack},
};

}  // namespace

std::span<const Operator> packing_operators() { return kPackingOperators; }

}  // namespace ranvier::onnx
