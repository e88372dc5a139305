#pragma once

#include "functions.cuh"
#include "run_pack.cuh"

namespace ranvier::cuda::kernels {

enum class PadMode { Constant, Reflect, Edge, Wrap };

// Where `index` falls when `size` elements, at least one, are continued in both directions.
template <PadMode kMode>
DEVICE i64 continued(i64 index, i64 size) {
  if (kMode == PadMode::Edge || size == 1) return clip_of(index, 0LL, size - 1);
  const i64 period = kMode == PadMode::Wrap ? size : 2 * (size - 1);
  const i64 phase = mod_of(index, period);
  return phase < size ? phase : period - phase;
}

template <int kBytes, PadMode kMode>
DEVICE void pad(const PadArguments& a) {
  using T = Bits<kBytes>;
  constexpr int kWidth = kWidthOf<T>;
  if (thread_index() >= a.packs) return;
  const RunPack<T> own(a);
  i64 run = own.run;
  i64 from = own.first;
  for (int i = 0; i < a.rank; ++i) {
    const PadArguments::Axis& axis = a.axes[i];
    i64 position = peel(run, axis.size);
    if (position < axis.begin || position >= axis.end) {
      if (kMode == PadMode::Constant || axis.begin == axis.end) {
        const T fill = *resolve<const T>(a.fill);
        return store_pack(own.result, 1, own.count, pack_of<T, kWidth>([&](int) { return fill; }));
      }
      position = axis.begin + continued<kMode>(position - axis.begin, axis.end - axis.begin);
    }
    from += (position - axis.before) * axis.stride;
  }
  store_pack(own.result, 1, own.count, load_pack<kWidth>(resolve<const T>(a.x) + from, 1, own.count));
}

}  // namespace ranvier::cuda::kernels
