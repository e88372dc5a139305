// The vector of floats that all kernels work with. Like every *_inl.h, this is included once for each target.
#if defined(RANVIER_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RANVIER_SIMD_INL_H
#undef RANVIER_SIMD_INL_H
#else
#define RANVIER_SIMD_INL_H
#endif

#include "cpu/kernels/targets.h"
// After the choice of targets.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#undef RANVIER_X86_VECTORS
#define RANVIER_X86_VECTORS (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2)
// Before a loop of constant length over registers, which spill unless it is unrolled early.
#define RANVIER_UNROLL _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Integers = hn::RebindToSigned<Floats>;
using Vec = hn::Vec<Floats>;

inline constexpr Floats kFloats;
inline constexpr Integers kIntegers;
inline constexpr int kLanes = hn::MaxLanes(kFloats);
inline constexpr int kRegisters = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;
inline constexpr int kLineFloats = 16;  // in a cache line
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vec zero() { return hn::Zero(kFloats); }
HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, kFloats, to); }

// The first `count` lanes, from 1 to all of them, and zeros. No other memory is touched.
HWY_INLINE Vec load_first(const float* from, int64_t count) {
#if RANVIER_X86_VECTORS
  return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, from);
#else
  if (count == kLanes) return load(from);
  float lanes[kLanes] = {};
  for (int lane = 0; lane < kLanes && lane < count; ++lane) lanes[lane] = from[lane];
  return load(lanes);
#endif
}

// Stores fewer lanes than `tag` has, by halves: a masked store takes some 40 operations on AMD's AVX2 cores.
template <class Tag>
HWY_INLINE void store_halves(Tag tag, [[maybe_unused]] hn::Vec<Tag> value, [[maybe_unused]] float* to,
                             [[maybe_unused]] int64_t count) {
  if constexpr (constexpr int kHalf = hn::MaxLanes(tag) / 2; kHalf > 0) {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<Tag> half;
    if (count < kHalf) return store_halves(half, hn::LowerHalf(half, value), to, count);
    hn::StoreU(hn::LowerHalf(half, value), half, to);
    if (count > kHalf) store_halves(half, hn::UpperHalf(half, value), to + kHalf, count - kHalf);
#endif
  }
}

HWY_INLINE void store_first(Vec value, float* to, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(kFloats, count), kFloats, to);
#else
  if (count == kLanes) return store(value, to);
  store_halves(kFloats, value, to, count);
#endif
}

// As load_first and store_first, where `count` may also be more than a vector's.
HWY_INLINE Vec load_up_to(const float* from, int64_t count) {
  return count >= kLanes ? load(from) : load_first(from, count);
}
HWY_INLINE void store_up_to(Vec value, float* to, int64_t count) {
  count >= kLanes ? store(value, to) : store_first(value, to, count);
}

// These two pass on a NaN in `x`, but not one in the bound.
HWY_INLINE Vec at_least(Vec x, Vec low) {
  return RANVIER_X86_VECTORS ? hn::Max(low, x) : hn::IfThenElse(x < low, low, x);
}
HWY_INLINE Vec at_most(Vec x, Vec high) {
  return RANVIER_X86_VECTORS ? hn::Min(high, x) : hn::IfThenElse(x > high, high, x);
}

// These two pass on a NaN in either operand.
HWY_INLINE Vec maximum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Vec minimum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

HWY_INLINE float sum_of(Vec lanes) { return hn::GetLane(hn::SumOfLanes(kFloats, lanes)); }

}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
