// Rows whose operands differ in width. They are plain loops, which the compiler vectorises for each target.
#include <cmath>
#include <type_traits>

#include "cpu/kernels/rows.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/mixed_rows.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

using ir::Fn;
using reference::RowFunction;
using Truth = uint8_t;  // 0 or 1

template <Fn kFn, class T>
HWY_INLINE auto apply(T a, [[maybe_unused]] T b) {
  if constexpr (kFn == Fn::IsNan) return Truth{std::isnan(a)};
  if constexpr (kFn == Fn::IsInf) return Truth{std::fabs(a) == kInfinity};
  if constexpr (kFn == Fn::Equal) return Truth{a == b};
  if constexpr (kFn == Fn::Less) return Truth{a < b};
  if constexpr (kFn == Fn::LessEqual) return Truth{a <= b};
  if constexpr (kFn == Fn::Not) return Truth{a == 0};
  if constexpr (kFn == Fn::And) return static_cast<T>(a & b);
  if constexpr (kFn == Fn::Or) return static_cast<T>(a | b);
  if constexpr (kFn == Fn::Add) return a + b;
  if constexpr (kFn == Fn::Sub) return a - b;
  if constexpr (kFn == Fn::Mul) return a * b;
  if constexpr (kFn == Fn::Min) return a < b ? a : b;
  if constexpr (kFn == Fn::Max) return a < b ? b : a;
  if constexpr (kFn == Fn::Cast) return Truth{a != 0};
}

template <Fn kFn, class T, int kArity = 2>
void row(const RowFunction& /*self*/, void* result, const void* first, const void* second, const void* /*third*/,
         int64_t count) {
  const auto* a = static_cast<const T*>(first);
  const auto* b = static_cast<const T*>(kArity > 1 ? second : first);
  auto* to = static_cast<decltype(apply<kFn>(T{}, T{}))*>(result);
  for (int64_t i = 0; i < count; ++i) to[i] = apply<kFn>(a[i], b[i]);
}

template <class T>
void select(const RowFunction& /*self*/, void* result, const void* condition, const void* yes, const void* no,
            int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const T a = static_cast<const T*>(yes)[i];
    const T b = static_cast<const T*>(no)[i];
    static_cast<T*>(result)[i] = static_cast<const Truth*>(condition)[i] ? a : b;
  }
}

template <class From, class To>
void convert(const RowFunction& /*self*/, void* result, const void* from, const void* /*second*/, const void* /*third*/,
             int64_t count) {
  for (int64_t i = 0; i < count; ++i) static_cast<To*>(result)[i] = static_cast<To>(static_cast<const From*>(from)[i]);
}

// Saturates at 64 bits and then wraps, which is plain truncation while every element fits 32 bits.
template <class To>
void truncate(const RowFunction& /*self*/, void* result, const void* first, const void* /*second*/,
              const void* /*third*/, int64_t count) {
  const auto* from = static_cast<const float*>(first);
  auto* to = static_cast<To*>(result);
  int32_t all_fit = 1;
  for (int64_t i = 0; i < count; ++i) all_fit &= std::fabs(from[i]) < 0x1p31f;
  if (all_fit) {
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<To>(static_cast<int32_t>(from[i]));
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    const float x = from[i];
    const int64_t saturated = x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
    to[i] = static_cast<To>(std::fabs(x) < 0x1p63f ? static_cast<int64_t>(x) : saturated);
  }
}

template <class From, class To>
RowFunction::Pointer to_integer() {
  if constexpr (std::is_same_v<From, float>) {
    return truncate<To>;
  } else {
    return convert<From, To>;
  }
}

template <class From>
RowFunction::Pointer cast_row(DType to) {
  switch (to) {
    case DType::Bool: return row<Fn::Cast, From, 1>;
    case DType::Float32: return convert<From, float>;
    case DType::UInt8: return to_integer<From, uint8_t>();
    case DType::Int32: return to_integer<From, int32_t>();
    case DType::Int64: return to_integer<From, int64_t>();
    default: return nullptr;
  }
}

template <class T>
RowFunction::Pointer common_row(const ir::Map& map) {
  switch (map.fn) {
    case Fn::Cast: return cast_row<T>(map.to);
    case Fn::Equal: return row<Fn::Equal, T>;
    case Fn::Less: return row<Fn::Less, T>;
    case Fn::LessEqual: return row<Fn::LessEqual, T>;
    case Fn::Select: return select<T>;
    default: return nullptr;
  }
}

template <class T>
RowFunction::Pointer integer_row(const ir::Map& map) {
  using Wrapping = std::make_unsigned_t<T>;
  switch (map.fn) {
    case Fn::Add: return row<Fn::Add, Wrapping>;
    case Fn::Sub: return row<Fn::Sub, Wrapping>;
    case Fn::Mul: return row<Fn::Mul, Wrapping>;
    case Fn::Min: return row<Fn::Min, T>;
    case Fn::Max: return row<Fn::Max, T>;
    default: return common_row<T>(map);
  }
}

RowFunction::Pointer mixed_row(const ir::Map& map, DType operand) {
  switch (operand) {
    case DType::Float32:
      if (map.fn == Fn::IsNan) return row<Fn::IsNan, float, 1>;
      if (map.fn == Fn::IsInf) return row<Fn::IsInf, float, 1>;
      return common_row<float>(map);
    case DType::Bool:
      if (map.fn == Fn::Not) return row<Fn::Not, Truth, 1>;
      if (map.fn == Fn::And) return row<Fn::And, Truth>;
      if (map.fn == Fn::Or) return row<Fn::Or, Truth>;
      return common_row<Truth>(map);
    case DType::UInt8: return common_row<uint8_t>(map);
    case DType::Int32: return integer_row<int32_t>(map);
    case DType::Int64: return integer_row<int64_t>(map);
    default: return nullptr;
  }
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(mixed_row);

reference::RowFunction::Pointer fast_mixed_row(const ir::Map& map, DType operand) {
  return HWY_DYNAMIC_DISPATCH(mixed_row)(map, operand);
}

}  // namespace ranvier::cpu
#endif
