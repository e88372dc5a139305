#include "reference/row_loops.h"
#include "reference/strided.h"

namespace ranvier::reference {
namespace {

using ir::Fn;

template <class T>
T negated(T x) {
  return static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(x));
}

template <class T>
bool is_minus_one(T x) {
  return std::is_signed_v<T> && x == static_cast<T>(-1);
}

template <class T>
T truncated_remainder(T a, T b) {
  return b == 0 || is_minus_one(b) ? 0 : a % b;
}

template <class T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}

template <class T>
T power(T base, T exponent) {
  // Only 1 and -1 have a whole reciprocal.
  if (exponent != 0 && !(exponent > 0) && base != 1 && !is_minus_one(base)) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return static_cast<T>(result);
}

// The functions that give the same bits whether their operands are signed or not. U is unsigned.
template <class U>
RowFunction::Pointer wrapping_row(Fn fn) {
  switch (fn) {
    case Fn::Floor:
    case Fn::Ceil:
    case Fn::Round: return row_of<U>([](U x) { return x; });
    case Fn::Neg: return row_of<U>([](U x) { return negated(x); });
    case Fn::Not: return row_of<U>([](U x) { return ~x; });
    case Fn::Add: return row_of<U>([](U a, U b) { return a + b; });
    case Fn::Sub: return row_of<U>([](U a, U b) { return a - b; });
    case Fn::Mul: return row_of<U>([](U a, U b) { return a * b; });
    case Fn::And: return row_of<U>([](U a, U b) { return a & b; });
    case Fn::Or: return row_of<U>([](U a, U b) { return a | b; });
    case Fn::Xor: return row_of<U>([](U a, U b) { return a ^ b; });
    case Fn::ShiftLeft: return row_of<U>([](U a, U b) { return b < 8 * sizeof(U) ? a << b : 0; });
    default: return nullptr;
  }
}

template <class T>
RowFunction::Pointer row_for(Fn fn) {
  using U = std::make_unsigned_t<T>;
  constexpr U kTopBit = 8 * sizeof(T) - 1;
  if (const auto wrapping = wrapping_row<U>(fn)) return wrapping;
  switch (fn) {
    case Fn::Abs: return row_of<T>([](T x) { return x > 0 ? x : negated(x); });
    case Fn::Sign: return row_of<T>([](T x) { return x > 0 ? 1 : x == 0 ? 0 : -1; });
    case Fn::Div: return row_of<T>([](T a, T b) { return b == 0 ? 0 : is_minus_one(b) ? negated(a) : a / b; });
    case Fn::Mod: return row_of<T>([](T a, T b) { return floored_remainder(a, b); });
    case Fn::Rem: return row_of<T>([](T a, T b) { return truncated_remainder(a, b); });
    case Fn::Pow: return row_of<T>([](T a, T b) { return power(a, b); });
    case Fn::ShiftRight:
      return row_of<T>([](T a, T b) { return static_cast<U>(b) <= kTopBit ? a >> b : a >> kTopBit >> 1; });
    default: return ordering_row<T>(fn);
  }
}

// Any byte but 0 is true.
RowFunction::Pointer bool_row(Fn fn) {
  using T = uint8_t;
  switch (fn) {
    case Fn::Not: return row_of<T>([](T x) { return x == 0; });
    case Fn::And:
    case Fn::Min: return row_of<T>([](T a, T b) { return std::min(a, b) != 0; });
    case Fn::Or:
    case Fn::Max: return row_of<T>([](T a, T b) { return (a | b) != 0; });
    case Fn::Xor: return row_of<T>([](T a, T b) { return (a != 0) != (b != 0); });
    case Fn::Equal: return row_of<T>([](T a, T b) { return (a != 0) == (b != 0); });
    case Fn::Less: return row_of<T>([](T a, T b) { return a == 0 && b != 0; });
    case Fn::LessEqual: return row_of<T>([](T a, T b) { return a == 0 || b != 0; });
    default: return nullptr;
  }
}

template <class T>
void select(const RowFunction& /*self*/, void* result, const void* condition, const void* a, const void* b,
            int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const T if_true = load_element<T>(a, i);
    const T if_false = load_element<T>(b, i);
    store_element(result, i, static_cast<const uint8_t*>(condition)[i] != 0 ? if_true : if_false);
  }
}

}  // namespace

RowFunction::Pointer integer_row(Fn fn, DType dtype) {
  switch (dtype) {
    case DType::Bool: return bool_row(fn);
    case DType::UInt8: return row_for<uint8_t>(fn);
    case DType::Int32: return row_for<int32_t>(fn);
    case DType::Int64: return row_for<int64_t>(fn);
    case DType::UInt64: return row_for<uint64_t>(fn);
    default: return nullptr;
  }
}

RowFunction::Pointer select_row(size_t element_size) {
  return with_element_size(element_size, []<class T>(T) -> RowFunction::Pointer { return select<T>; });
}

}  // namespace ranvier::reference
