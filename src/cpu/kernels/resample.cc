#include "cpu/kernels/resample.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/resample.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

void blend_line(const float* from, const Blend* blends, int64_t positions, int64_t inner, float* to) {
  for (const Blend* blend = blends; blend < blends + positions; ++blend, to += inner) {
    const float* first = from + blend->first * inner;
    if (inner == 1) {
      float sum = blend->weights[0] * first[0];
      for (int tap = 1; tap < blend->count; ++tap) sum += blend->weights[tap] * first[tap];
      *to = sum;
      continue;
    }
    for (int64_t i = 0; i < inner; i += kLanes) {
      Vec sum = splat(blend->weights[0]) * load_up_to(first + i, inner - i);
      for (int tap = 1; tap < blend->count; ++tap) {
        sum = hn::MulAdd(splat(blend->weights[tap]), load_up_to(first + tap * inner + i, inner - i), sum);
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

void resample_line(const float* from, const Blend* blends, int64_t positions, int64_t inner, float* to) {
  HWY_DYNAMIC_DISPATCH(blend_line)(from, blends, positions, inner, to);
}

void add_weighted(const float* from, float weight, float* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(accumulate)(from, weight, to, count);
}

}  // namespace ranvier::cpu
#endif
