#include "cpu/kernels/resample.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/resample.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

// A vector of positions at a time, gathered.
void blend_elements(const float* from, const Blends& blends, float* to) {
  for (int64_t position = 0; position < blends.positions; position += kLanes) {
    const int64_t at = std::min(position, blends.positions - kLanes);
    const auto firsts = hn::LoadU(kIntegers, blends.firsts + at);
    const auto counts = hn::LoadU(kIntegers, blends.counts + at);
    Vec sum = load(blends.weights + at) * hn::GatherIndex(kFloats, from, firsts);
    for (int tap = 1; tap < blends.most_taps; ++tap) {
      const auto used = hn::Set(kIntegers, tap) < counts;
      const Vec value = hn::GatherIndex(kFloats, from, firsts + hn::IfThenElseZero(used, hn::Set(kIntegers, tap)));
      const Vec weight = load(blends.weights + tap * blends.positions + at);
      sum = hn::IfThenElse(hn::RebindMask(kFloats, used), hn::MulAdd(weight, value, sum), sum);
    }
    store(sum, to + at);
  }
}

void blend_line(const float* from, const Blends& blends, int64_t inner, float* to) {
  if (inner == 1 && blends.positions >= kLanes) return blend_elements(from, blends, to);
  for (int64_t position = 0; position < blends.positions; ++position, to += inner) {
    const float* first = from + blends.firsts[position] * inner;
    for (int64_t i = 0; i < inner; i += kLanes) {
      Vec sum = splat(blends.weight(position, 0)) * load_up_to(first + i, inner - i);
      for (int tap = 1; tap < blends.counts[position]; ++tap) {
        sum = hn::MulAdd(splat(blends.weight(position, tap)), load_up_to(first + tap * inner + i, inner - i), sum);
      }
      store_up_to(sum, to + i, inner - i);
    }
  }
}

void accumulate(const float* from, float weight, float* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec sum = hn::MulAdd(splat(weight), load_up_to(from + i, count - i), load_up_to(to + i, count - i));
    store_up_to(sum, to + i, count - i);
  }
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(blend_line);
HWY_EXPORT(accumulate);

void resample_line(const float* from, const Blends& blends, int64_t inner, float* to) {
  HWY_DYNAMIC_DISPATCH(blend_line)(from, blends, inner, to);
}

void add_weighted(const float* from, float weight, float* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(accumulate)(from, weight, to, count);
}

}  // namespace ranvier::cpu
#endif
