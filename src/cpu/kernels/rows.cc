#include "cpu/kernels/rows.h"

#include <cmath>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/rows.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/math_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

using ir::Fn;
using reference::RowFunction;

// sin(x + kQuarterTurns * pi / 2)
template <int kQuarterTurns>
HWY_INLINE Vec wave(Vec x) {
  // Up to here, the parts of pi / 2 below have exact products with the number of quarter turns, or negligible errors.
  constexpr float kLargest = 8192;
  if (HWY_UNLIKELY(!hn::AllTrue(kFloats, hn::Abs(x) <= splat(kLargest)))) {
    float lanes[kLanes];
    store(x, lanes);
    for (float& lane : lanes) lane = kQuarterTurns == 0 ? std::sin(lane) : std::cos(lane);
    return load(lanes);
  }
  const Vec rounder = splat(12582912.0f + kQuarterTurns);  // 1.5 * 2^23 leaves an integer in the lowest bits
  const Vec biased = hn::MulAdd(x, splat(0.636619772f), rounder);
  const Vec turns = biased - rounder;
  Vec r = x;
  for (const float part : {0x1.92p0f, 0x1.fb4p-12f, 0x1.444p-24f, 0x1.68c234p-39f})
    r = hn::NegMulAdd(turns, splat(part), r);
  // Taylor's series, for |r| <= pi / 4
  const Vec sine = r * polynomial(r * r, 1.0f, -1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880);
  const Vec cosine = polynomial(r * r, 1.0f, -0.5f, 1.0f / 24, -1.0f / 720, 1.0f / 40320, -1.0f / 3628800);
  const auto quadrant = hn::BitCast(kIntegers, biased);
  const Vec size = hn::IfThenElse(hn::RebindMask(kFloats, hn::TestBit(quadrant, hn::Set(kIntegers, 1))), cosine, sine);
  return hn::Xor(size, hn::And(hn::BitCast(kFloats, hn::ShiftLeft<30>(quadrant)), splat(-0.0f)));
}

template <Fn kFn>
HWY_INLINE Vec apply(Vec a, [[maybe_unused]] Vec b, [[maybe_unused]] Vec c) {
  if constexpr (kFn == Fn::Abs) return hn::Abs(a);
  if constexpr (kFn == Fn::Neg) return hn::Neg(a);
  if constexpr (kFn == Fn::Floor) return hn::Floor(a);
  if constexpr (kFn == Fn::Ceil) return hn::Ceil(a);
  if constexpr (kFn == Fn::Round) return hn::Round(a);
  if constexpr (kFn == Fn::Sqrt) return hn::Sqrt(a);
  if constexpr (kFn == Fn::Exp) return exp(a);
  if constexpr (kFn == Fn::Expm1) return expm1(a);
  if constexpr (kFn == Fn::Log) return log(a);
  if constexpr (kFn == Fn::Log1p) return log1p(a);
  if constexpr (kFn == Fn::Erf) return erf(a);
  if constexpr (kFn == Fn::Sin) return wave<0>(a);
  if constexpr (kFn == Fn::Cos) return wave<1>(a);
  if constexpr (kFn == Fn::Tanh) return tanh(a);
  if constexpr (kFn == Fn::Relu) return relu(a);
  if constexpr (kFn == Fn::Sigmoid) return sigmoid(a);
  if constexpr (kFn == Fn::Softplus) return softplus(a);
  if constexpr (kFn == Fn::Silu) return silu(a);
  if constexpr (kFn == Fn::Gelu) return gelu(a);
  if constexpr (kFn == Fn::GeluTanh) return gelu_tanh(a);
  if constexpr (kFn == Fn::HardSwish) return hard_swish(a);
  if constexpr (kFn == Fn::Add) return a + b;
  if constexpr (kFn == Fn::Sub) return a - b;
  if constexpr (kFn == Fn::Mul) return a * b;
  if constexpr (kFn == Fn::Div) return a / b;
  if constexpr (kFn == Fn::Min) return minimum(a, b);
  if constexpr (kFn == Fn::Max) return maximum(a, b);
  if constexpr (kFn == Fn::Clip) return minimum(maximum(a, b), c);
}

template <Fn kFn, int kArity = 1>
void row(const RowFunction& /*self*/, void* result, const void* first, const void* second, const void* third,
         int64_t count) {
  // The loads of operands that the function does not have are dropped.
  const auto* a = static_cast<const float*>(first);
  const auto* b = static_cast<const float*>(kArity > 1 ? second : first);
  const auto* c = static_cast<const float*>(kArity > 2 ? third : first);
  auto* to = static_cast<float*>(result);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(apply<kFn>(load(a + i), load(b + i), load(c + i)), to + i);
  if (const int64_t rest = count - i; kLanes > 1 && rest > 0) {
    store_first(apply<kFn>(load_first(a + i, rest), load_first(b + i, rest), load_first(c + i, rest)), to + i, rest);
  }
}

RowFunction::Pointer float_row(Fn fn) {
  switch (fn) {
    case Fn::Abs: return row<Fn::Abs>;
    case Fn::Neg: return row<Fn::Neg>;
    case Fn::Sqrt: return row<Fn::Sqrt>;
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128  // which round by way of integers, and lose the sign of zero
    case Fn::Floor: return row<Fn::Floor>;
    case Fn::Ceil: return row<Fn::Ceil>;
    case Fn::Round: return row<Fn::Round>;
#endif
    case Fn::Exp: return row<Fn::Exp>;
    case Fn::Expm1: return row<Fn::Expm1>;
    case Fn::Log: return row<Fn::Log>;
    case Fn::Log1p: return row<Fn::Log1p>;
    case Fn::Erf: return row<Fn::Erf>;
    case Fn::Sin: return row<Fn::Sin>;
    case Fn::Cos: return row<Fn::Cos>;
    case Fn::Tanh: return row<Fn::Tanh>;
    case Fn::Relu: return row<Fn::Relu>;
    case Fn::Sigmoid: return row<Fn::Sigmoid>;
    case Fn::Softplus: return row<Fn::Softplus>;
    case Fn::Silu: return row<Fn::Silu>;
    case Fn::Gelu: return row<Fn::Gelu>;
    case Fn::GeluTanh: return row<Fn::GeluTanh>;
    case Fn::HardSwish: return row<Fn::HardSwish>;
    case Fn::Add: return row<Fn::Add, 2>;
    case Fn::Sub: return row<Fn::Sub, 2>;
    case Fn::Mul: return row<Fn::Mul, 2>;
    case Fn::Div: return row<Fn::Div, 2>;
    case Fn::Min: return row<Fn::Min, 2>;
    case Fn::Max: return row<Fn::Max, 2>;
    case Fn::Clip: return row<Fn::Clip, 3>;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(float_row);

reference::RowFunction::Pointer fast_row(const ir::Map& map, DType operand) {
  const auto row = operand == DType::Float32 ? HWY_DYNAMIC_DISPATCH(float_row)(map.fn) : nullptr;
  return row ? row : fast_mixed_row(map, operand);
}

}  // namespace ranvier::cpu
#endif
