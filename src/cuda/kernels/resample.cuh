// Resizing and grid sampling. A thread makes one pack of the elements that share their taps.
#pragma once

#include "cubic.cuh"
#include "functions.cuh"
#include "run_pack.cuh"

namespace ranvier::cuda::kernels {

template <class W, class T, int kWidth>
DEVICE void add_weighted(W (&sums)[kWidth], W weight, const T* x, int count) {
  const Pack<T, kWidth> pack = load_pack<kWidth>(x, 1, count);
#pragma unroll
  for (int i = 0; i < kWidth; ++i) sums[i] += weight * static_cast<W>(widen(pack.at[i]));
}

// ---- Resizing

template <class W>
struct WeighedTaps {
  int count;
  const W* weights;
  i64 stride;
};

template <int kAxes, class W, class Visit>
DEVICE void for_each_weighed(const WeighedTaps<W>* taps, i64 offset, W weight, Visit visit) {
  if constexpr (kAxes == 0) {
    visit(offset, weight);
  } else {
#pragma unroll 1
    for (int i = 0; i < taps->count; ++i) {
      const W own = taps->weights[i];
      if (own != 0) for_each_weighed<kAxes - 1>(taps + 1, offset + i * taps->stride, weight * own, visit);
    }
  }
}

// Integers are rounded, and saturate.
template <class T, class W>
DEVICE T interpolated(W x) {
  if constexpr (kIsReal<Wide<T>>) {
    return narrow<T>(x);
  } else {
    return narrow<T>(x >= static_cast<W>(highest<T>())  ? highest<T>()
                     : x <= static_cast<W>(lowest<T>()) ? lowest<T>()
                                                        : widen(narrow<T>(rint(x))));
  }
}

// W is the type of the weights, which nearest interpolation has none of.
template <class T, class W, int kAxes, bool kNearest>
DEVICE void resize(const ResizeArguments& a) {
  constexpr int kWidth = kWidthOf<T>;
  if (thread_index() >= a.packs) return;
  const RunPack<T> own(a);
  i64 run = own.run;
  const T* x = resolve<const T>(a.x) + own.first;
  WeighedTaps<W> taps[kAxes];
  bool is_outside = false;
#pragma unroll
  for (int i = kAxes - 1; i >= 0; --i) {
    const ResizeAxis& axis = a.axes[i];
    const i64 position = peel(run, axis.size);
    const Taps found = axis.taps[position];
    x += (peel(run, axis.outer) * axis.input_size + found.first) * axis.stride;
    taps[i] = {found.count, static_cast<const W*>(axis.weights) + position * axis.most_taps, axis.stride};
    is_outside = is_outside || found.count == 0;
  }

  Pack<T, kWidth> pack;
  if (is_outside) {
    const T outside = narrow<T>(a.outside_value);
    pack = pack_of<T, kWidth>([&](int) { return outside; });
  } else if constexpr (kNearest) {
    pack = load_pack<kWidth>(x, 1, own.count);
  } else {
    W sums[kWidth] = {};
    for_each_weighed<kAxes>(taps, 0, W(1),
                            [&](i64 offset, W weight) { add_weighted(sums, weight, x + offset, own.count); });
    pack = pack_of<T, kWidth>([&](int i) { return interpolated<T>(sums[i]); });
  }
  store_pack(own.result, 1, own.count, pack);
}

// ---- Grid sampling

// The pixels that one coordinate reaches. An offset is negative for one that lies outside and counts as zero.
template <class W, int kTaps>
struct GridTaps {
  i64 offsets[kTaps];
  W weights[kTaps];
};

static __device__ __noinline__ i64 reflected(i64 index, i64 size, bool aligns_corners) {
  if (size == 1) return 0;
  const i64 period = 2 * (aligns_corners ? size - 1 : size);
  const i64 phase = mod_of(index, period);
  return phase < size ? phase : period - phase - (aligns_corners ? 0 : 1);
}

template <int kTaps, class W>
DEVICE GridTaps<W, kTaps> find_grid_taps(const GridSampleArguments& a, W normalized, i64 size, i64 stride) {
  const auto length = static_cast<W>(size);
  const W far = 0x1p40;
  W x = a.aligns_corners ? rounded_product((normalized + 1) / 2, length - 1)
                         : (rounded_product(normalized + 1, length) - 1) / 2;
  x = x > -far ? fmin(x, far) : -far;
  const W below = kTaps == 1 ? rint(x) : floor(x);
  const W fraction = x - below;
  GridTaps<W, kTaps> taps;
#pragma unroll
  for (int i = 0; i < kTaps; ++i) {
    const int distance = kTaps == 4 ? i - 1 : i;
    i64 index = static_cast<i64>(below) + distance;
    if (index < 0 || index >= size) {
      index = a.border == Border::Zeros || size == 0 ? -1
              : a.border == Border::Clamp            ? clip_of(index, 0LL, size - 1)
                                                     : reflected(index, size, a.aligns_corners != 0);
    }
    taps.offsets[i] = index < 0 ? -1 : index * stride;
    taps.weights[i] = kTaps == 1   ? W(1)
                      : kTaps == 2 ? (i == 0 ? 1 - fraction : fraction)
                                   : cubic_weight(fraction - distance, W(-0.75));
  }
  return taps;
}

template <int kAxes, class W, int kTaps, class Visit>
DEVICE void for_each_sample(const GridTaps<W, kTaps>* taps, i64 offset, W weight, Visit visit) {
  if constexpr (kAxes == 0) {
    visit(offset, weight);
  } else {
    // Only the two innermost axes unroll, which bounds the code.
#pragma unroll(kAxes <= 2 ? kTaps : 1)
    for (int i = 0; i < kTaps; ++i) {
      if (taps->offsets[i] < 0) continue;
      for_each_sample<kAxes - 1>(taps + 1, offset + taps->offsets[i], weight * taps->weights[i], visit);
    }
  }
}

// G is the grid's type, and W what the samples are computed in. Each axis has 1, 2 or 4 taps.
template <class T, class G, class W, int kAxes, int kTaps>
DEVICE void sample_grid(const GridSampleArguments& a) {
  constexpr int kWidth = kWidthOf<T>;
  i64 point = thread_index();
  if (point >= a.packs) return;
  const i64 channel = peel(point, a.packs_per_point) * kWidth;
  const int count = count_within<kWidth>(channel, a.channels);
  const G* coordinates = resolve<const G>(a.grid) + point * kAxes;
  GridTaps<W, kTaps> taps[kAxes];
  i64 stride = a.channels;
#pragma unroll
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    taps[axis] = find_grid_taps<kTaps>(a, static_cast<W>(widen(coordinates[kAxes - 1 - axis])), a.sizes[axis], stride);
    stride *= a.sizes[axis];
  }
  i64 image = point;
  peel(image, a.points);
  const T* x = resolve<const T>(a.x) + image * stride + channel;
  W sums[kWidth] = {};
  for_each_sample<kAxes>(taps, 0, W(1), [&](i64 offset, W weight) { add_weighted(sums, weight, x + offset, count); });
  store_pack(resolve<T>(a.result) + point * a.channels + channel, 1, count,
             pack_of<T, kWidth>([&](int i) { return narrow<T>(sums[i]); }));
}

}  // namespace ranvier::cuda::kernels
