#include "reference/rows.h"

#include <cstring>

#include "base/error.h"
#include "base/numeric.h"
#include "base/strings.h"
#include "reference/row_loops.h"

namespace ranvier::reference {
namespace {

using ir::Fn;

static_assert(static_cast<int>(ir::Rounding::Down) == static_cast<int>(Narrowing::Power::Down) &&
              static_cast<int>(ir::Rounding::Nearest) == static_cast<int>(Narrowing::Power::Nearest));

void copy_row(const RowFunction& self, void* result, const void* a, const void* /*b*/, const void* /*c*/,
              int64_t count) {
  if (count > 0) std::memmove(result, a, count * size_of(self.operand));
}

void cast_row(const RowFunction& self, void* result, const void* a, const void* /*b*/, const void* /*c*/,
              int64_t count) {
  const Narrowing narrowing{self.map.saturate, static_cast<Narrowing::Power>(self.map.rounding)};
  convert_row(self.map.to, result, self.operand, a, count, narrowing);
}

RowFunction::Pointer direct_row(Fn fn, DType dtype) {
  return is_float(dtype) ? float_row(fn, dtype) : integer_row(fn, dtype);
}

DType wide_type(DType dtype) { return is_float(dtype) ? DType::Float32 : DType::Int64; }

// For a type without loops of its own: a block at a time is widened, computed and narrowed.
void widened_row(const RowFunction& self, void* result, const void* a, const void* b, const void* c, int64_t count) {
  constexpr int64_t kBlock = 128;
  const Fn fn = self.map.fn;
  const DType wide = wide_type(self.operand);
  const RowFunction::Pointer compute = direct_row(fn, wide);
  const bool gives_bool =
      fn == Fn::IsNan || fn == Fn::IsInf || fn == Fn::Equal || fn == Fn::Less || fn == Fn::LessEqual;
  const size_t size = size_of(self.operand);
  const void* operands[] = {a, b, c};
  alignas(int64_t) std::byte blocks[3][kBlock * sizeof(int64_t)];
  for (int64_t done = 0; done < count; done += kBlock) {
    const int64_t length = std::min(kBlock, count - done);
    for (int i = 0; i < std::min(arity_of(fn), 3); ++i) {
      convert_row(wide, blocks[i], self.operand, static_cast<const std::byte*>(operands[i]) + done * size, length);
    }
    std::byte* to = static_cast<std::byte*>(result) + done * (gives_bool ? 1 : size);
    compute(self, gives_bool ? to : blocks[0], blocks[0], blocks[1], blocks[2], length);
    if (!gives_bool) convert_row(self.operand, to, wide, blocks[0], length);
  }
}

RowFunction::Pointer choose_row(const ir::Map& map, DType operand) {
  if (map.fn == Fn::Select) return select_row(size_of(operand));
  if (map.fn == Fn::BitCast || (map.fn == Fn::Cast && map.to == operand)) return copy_row;
  if (map.fn == Fn::Cast) return operand == DType::String || map.to == DType::String ? nullptr : cast_row;
  if (operand == DType::String && map.fn == Fn::Equal) {
    return row_of<StringElement>([](StringElement a, StringElement b) { return text_of(a) == text_of(b); });
  }
  if (const auto direct = direct_row(map.fn, operand)) return direct;
  const bool widens = (is_float(operand) || is_integer(operand)) && direct_row(map.fn, wide_type(operand)) != nullptr;
  return widens ? widened_row : nullptr;
}

}  // namespace

RowFunction row_function(const ir::Map& map, DType operand) {
  const RowFunction::Pointer pointer = choose_row(map, operand);
  if (pointer == nullptr) fail("{} has no row function for {}", name_of(map.fn), name_of(operand));
  return {pointer, map, operand};
}

}  // namespace ranvier::reference
