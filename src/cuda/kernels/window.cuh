// Pooling, depthwise convolutions, and the convolutions that cuDNN does not take.
// `kKernel` has the window's size on each axis, so that its loops unroll, or 0 where the arguments give it.
#pragma once

#include "finish.cuh"

namespace ranvier::cuda::kernels {

// The taps of a window that starts at `start` which lie before `end`.
DEVICE i64 taps_below(const WindowAxis& axis, i64 start, i64 end) {
  const i64 reach = end - start;
  return clip_of(axis.dilation == 1 ? reach : (reach + axis.dilation - 1) / axis.dilation, 0LL, axis.kernel);
}

// The pixel and channels of the result that this thread makes.
template <int kWidth, int kAxes>
struct Stop {
  DEVICE explicit Stop(const Window& window) {
    pixel = thread_index();
    channel = peel(pixel, window.packs_per_pixel) * kWidth;
    i64 image = pixel;
#pragma unroll
    for (int axis = kAxes - 1; axis >= 0; --axis) position[axis] = peel(image, window.axes[axis].stops);
    image_start = image * window.pixels * window.channels;
  }

  i64 pixel;
  i64 channel;
  i64 image_start;
  i64 position[kAxes];
};

struct Tap {
  i64 pixel;  // in its image
  u64 place;  // in the window
  bool is_inside;
};

// Visits, in row-major order, at least the taps that lie inside the image.
template <bool kTransposed, int kKernel, int... kRest, class Visit>
DEVICE void for_each_tap(const WindowAxis* axis, const i64* position, Tap outer, Visit visit) {
  const i64 start = *position * axis->stride - axis->before;
  const i64 begin = kKernel > 0 || kTransposed ? 0 : taps_below(*axis, start, 0);
  const i64 end = kKernel > 0 ? kKernel : kTransposed ? axis->kernel : taps_below(*axis, start, axis->size);
#pragma unroll(kKernel > 0 ? kKernel : 1)
  for (i64 i = begin; i < end; ++i) {
    i64 at = start + i * axis->dilation;
    if constexpr (kTransposed) {
      const i64 spread = *position + axis->before - i * axis->dilation;
      at = spread / axis->stride;
      if (at * axis->stride != spread) continue;
    }
    const Tap tap{add_of(mul_of(outer.pixel, axis->size), at), outer.place * (kKernel > 0 ? kKernel : axis->kernel) + i,
                  outer.is_inside && static_cast<u64>(at) < static_cast<u64>(axis->size)};
    if constexpr (sizeof...(kRest) > 0) {
      for_each_tap<kTransposed, kRest...>(axis + 1, position + 1, tap, visit);
    } else {
      visit(tap);
    }
  }
}

// A tap outside gives zeros without a branch, so that the loads of all taps are under way together.
template <int kWidth, class T>
DEVICE Pack<T, kWidth> load_tap(const T* image, const Window& window, const Tap& tap) {
  Pack<T, kWidth> pack{};
  if (tap.is_inside) pack = load_aligned<kWidth>(image + tap.pixel * window.channels);
  return pack;
}

enum class Pooling { Max, ArgMax, Sum, Mean, MeanPadded };

template <class T, int kWidth, Pooling kPooling, int... kKernel>
DEVICE void pool(const PoolArguments& a) {
  constexpr bool kSeeksMaximum = kPooling == Pooling::Max || kPooling == Pooling::ArgMax;
  constexpr int kAxes = sizeof...(kKernel);
  using W = Either<kIsReal<Wide<T>> || kSeeksMaximum, Wide<T>, i64>;
  using Result = Either<kPooling == Pooling::ArgMax, i64, T>;
  if (thread_index() >= a.window.packs) return;
  const Stop<kWidth, kAxes> stop(a.window);
  const T* image = resolve<const T>(a.window.x) + stop.image_start + stop.channel;

  auto states = pack_of<W, kWidth>([](int) { return kSeeksMaximum ? W(lowest<T>()) : W(0); });
  i64 best[kWidth] = {};
  i64 taps = 0;
  for_each_tap<false, kKernel...>(a.window.axes, stop.position, {0, 0, true}, [&](const Tap& tap) {
    const Pack<T, kWidth> pack = load_tap<kWidth>(image, a.window, tap);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const W x = widen(pack.at[i]);
      W& state = states.at[i];
      if constexpr (kSeeksMaximum) {
        const bool wins = tap.is_inside && (taps == 0 || (state == state && !(x <= state)));
        state = wins ? x : state;
        best[i] = wins ? tap.pixel : best[i];
      } else {
        state = add_of(state, x);
      }
    }
    taps += tap.is_inside ? 1 : 0;
  });

  using Count = Either<kSame<W, float>, float, double>;
  Count count = kPooling == Pooling::Mean && taps > 0 ? static_cast<Count>(taps) : 1;
#pragma unroll
  for (int i = 0; i < kAxes; ++i) {
    const WindowAxis& axis = a.window.axes[i];
    if (kPooling != Pooling::MeanPadded || taps == 0) break;
    count *= taps_below(axis, stop.position[i] * axis.stride - axis.before, axis.size + axis.after);
  }
  Result* result = resolve<Result>(a.result) + stop.pixel * a.window.channels + stop.channel;
  store_pack(result, 1, kWidth, pack_of<Result, kWidth>([&](int i) {
               if constexpr (kPooling == Pooling::ArgMax) {
                 return best[i];
               } else if constexpr (kPooling == Pooling::Mean || kPooling == Pooling::MeanPadded) {
                 return narrow<T>(states.at[i] / static_cast<W>(fmin(count, Count(0x1p62))));
               } else {
                 return narrow<T>(states.at[i]);
               }
             }));
}

// The weights are [taps, channels].
template <class T, int kWidth, int... kKernel>
DEVICE void convolve_depthwise(const ConvArguments& a) {
  if (thread_index() >= a.window.packs) return;
  const Stop<kWidth, sizeof...(kKernel)> stop(a.window);
  const T* image = resolve<const T>(a.window.x) + stop.image_start + stop.channel;
  const T* weights = resolve<const T>(a.weights) + stop.channel;
  Wide<T> sums[kWidth] = {};
  for_each_tap<false, kKernel...>(a.window.axes, stop.position, {0, 0, true}, [&](const Tap& tap) {
    const Pack<T, kWidth> x = load_tap<kWidth>(image, a.window, tap);
    const Pack<T, kWidth> weight = load_aligned<kWidth>(weights + tap.place * a.window.channels);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) sums[i] = add_of(sums[i], mul_of(widen(x.at[i]), widen(weight.at[i])));
  });
  store_finished<T>(a.finish, stop.pixel, stop.channel, sums);
}

// A thread makes one element.
template <class T, bool kTransposed, int... kKernel>
DEVICE void convolve(const ConvArguments& a) {
  if (thread_index() >= a.window.packs) return;
  const Stop<1, sizeof...(kKernel)> stop(a.window);
  i64 group = stop.channel;
  const i64 output = peel(group, a.group_outputs);
  const T* image = resolve<const T>(a.window.x) + stop.image_start + group * a.group_inputs;
  const T* weights = resolve<const T>(a.weights) + group * a.group_stride + output * a.output_stride;
  Wide<T> sum[1] = {};
  for_each_tap<kTransposed, kKernel...>(a.window.axes, stop.position, {0, 0, true}, [&](const Tap& tap) {
    if (!tap.is_inside) return;
    const T* x = image + tap.pixel * a.window.channels;
    const T* weight = weights + static_cast<i64>(tap.place) * a.tap_stride;
#pragma unroll 4
    for (i64 c = 0; c < a.group_inputs; ++c) {
      sum[0] = add_of(sum[0], mul_of(widen(x[c]), widen(weight[c * a.input_stride])));
    }
  });
  store_finished<T>(a.finish, stop.pixel, stop.channel, sum);
}

}  // namespace ranvier::cuda::kernels
