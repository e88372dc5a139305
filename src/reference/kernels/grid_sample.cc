#include <cmath>

#include "reference/kernels/kernel.h"
#include "reference/resample.h"

namespace ranvier::reference {
namespace {

// The pixels that one coordinate of a point reaches, as offsets in elements, and their weights.
template <class T>
struct AxisTaps {
  int count;
  int64_t offsets[4];
  T weights[4];
};

int64_t reflected(int64_t index, int64_t size, bool align_corners) {
  if (size == 1) return 0;
  const int64_t period = 2 * (align_corners ? size - 1 : size);
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - phase - (align_corners ? 0 : 1);
}

template <class T>
void find_taps(const ir::GridSample& op, T normalized, int64_t size, int64_t stride, AxisTaps<T>& taps) {
  const auto length = static_cast<T>(size);
  T x = op.align_corners ? (normalized + 1) / 2 * (length - 1) : ((normalized + 1) * length - 1) / 2;
  constexpr T kFar = 0x1p40;
  x = x > -kFar ? std::min(x, kFar) : -kFar;
  taps.count = 0;
  const auto add = [&](int64_t index, T weight) {
    if (index < 0 || index >= size) {
      if (op.border == ir::Border::Zeros) return;
      index = op.border == ir::Border::Clamp ? std::clamp<int64_t>(index, 0, size - 1)
                                             : reflected(index, size, op.align_corners);
    }
    taps.offsets[taps.count] = index * stride;
    taps.weights[taps.count++] = weight;
  };
  if (op.interpolation == ir::Interpolation::Nearest) return add(std::llrint(x), 1);
  auto below = static_cast<int64_t>(x);
  if (static_cast<T>(below) > x) --below;
  const T fraction = x - static_cast<T>(below);
  if (op.interpolation == ir::Interpolation::Linear) {
    add(below, 1 - fraction);
    add(below + 1, fraction);
  } else {
    for (int i = -1; i <= 2; ++i) add(below + i, static_cast<T>(cubic_weight(fraction - static_cast<T>(i), -0.75)));
  }
}

template <class T>
void accumulate(std::span<const AxisTaps<T>> axes, const T* image, T weight, int64_t channels, T* __restrict result) {
  const AxisTaps<T>& taps = axes.front();
  for (int i = 0; i < taps.count; ++i) {
    const T* __restrict pixel = image + taps.offsets[i];
    const T share = weight * taps.weights[i];
    if (axes.size() > 1) {
      accumulate(axes.subspan(1), pixel, share, channels, result);
    } else {
      for (int64_t c = 0; c < channels; ++c) result[c] += share * pixel[c];
    }
  }
}

template <class T>
void sample(const ir::GridSample& op, const View& x, const View& grid, const View& result, int64_t begin, int64_t end) {
  const size_t axes = x.shape.size() - 2;
  const int64_t channels = x.shape.back();
  const int64_t per_image = count_of(grid.shape.subspan(1, grid.shape.size() - 2));
  const Extents strides = dense_strides(x.shape);
  AxisTaps<T> taps[kMaxRank];
  std::fill(result.as<T>() + begin * channels, result.as<T>() + end * channels, T{0});
  for (int64_t point = begin; point < end;) {
    const int64_t batch = point / per_image;
    for (const int64_t last = std::min(end, (batch + 1) * per_image); point < last; ++point) {
      // A point gives its coordinates from the last axis to the first.
      for (size_t axis = 0; axis < axes; ++axis) {
        find_taps(op, grid.as<T>()[(point + 1) * axes - 1 - axis], x.shape[axis + 1], strides[axis + 1], taps[axis]);
      }
      accumulate<T>({taps, axes}, x.as<T>() + batch * strides[0], 1, channels, result.as<T>() + point * channels);
    }
  }
}

}  // namespace

void grid_sample(const ir::GridSample& op, const View& x, const View& grid, const View& result, int64_t begin,
                 int64_t end) {
  (x.dtype == DType::Float32 ? sample<float> : sample<double>)(op, x, grid, result, begin, end);
}

void run(const ir::GridSample& op, const Call& call) {
  const auto fits_float = [](DType dtype) { return is_float(dtype) ? bits_of(dtype) <= 32 : bits_of(dtype) <= 16; };
  const DType wide = fits_float(call.in(0).dtype) && fits_float(call.in(1).dtype) ? DType::Float32 : DType::Float64;
  const WideOutput result(call.out(), wide);
  if (result.count() == 0) return;
  grid_sample(op, converted(call.in(0), wide), converted(call.in(1), wide), result, 0,
              result.count() / result.shape.back());
  result.store();
}

}  // namespace ranvier::reference
