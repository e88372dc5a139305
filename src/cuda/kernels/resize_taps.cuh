// Where each position on a resized axis comes from, as reference::AxisSampler has it. The scales are data, so this runs
// on the card: once for each position, in float64, which most GPUs are too slow at to do for each element.
#pragma once

#include "access.cuh"
#include "cubic.cuh"
#include "functions.cuh"

namespace ranvier::cuda::kernels {

struct AxisScale {
  double scale;
  float start;  // of the region
  float end;
};

template <class W>
DEVICE W coordinate_of(Coordinates coordinates, const ResizeAxis& axis, const AxisScale& given, i64 position) {
  const auto x = static_cast<W>(position);
  const auto scale = static_cast<W>(given.scale);
  const auto input = static_cast<W>(axis.input_size);
  const auto output = static_cast<W>(axis.size.value);
  const W half = 0.5;
  switch (coordinates) {
    case Coordinates::HalfPixel: return (x + half) / scale - half;
    case Coordinates::HalfPixelSymmetric:
      return static_cast<W>(rounded_product(input / 2, 1 - output / (scale * input)) + (x + 0.5) / scale - 0.5);
    case Coordinates::PytorchHalfPixel: return output > 1 ? (x + half) / scale - half : 0;
    case Coordinates::AlignCorners: return output > 1 ? x * (input - 1) / (output - 1) : 0;
    case Coordinates::Asymmetric: return x / scale;
    case Coordinates::TfHalfPixelForNearest: return (x + half) / scale;
    default: break;
  }
  const W start = given.start;
  const W end = given.end;
  if (output == 1) return rounded_product(half * (start + end), input - 1);
  return rounded_product(start, input - 1) + x * (end - start) * (input - 1) / (output - 1);
}

DEVICE float round_by(NearestRule rule, float x) {
  constexpr float kSlack = 1e-6F;
  const float below = floor(x);
  switch (rule) {
    case NearestRule::RoundPreferFloor: return x - below - 0.5F > kSlack ? below + 1 : below;
    case NearestRule::RoundPreferCeil: return x - below - 0.5F >= -kSlack ? below + 1 : below;
    case NearestRule::Ceil: return ceil(x);
    default: return below;
  }
}

// NaN becomes a bound.
DEVICE double within(double x, double low, double high) { return fmin(fmax(x, low), high); }

DEVICE Taps weigh_taps(const ResizeTapsArguments& a, const ResizeAxis& axis, const AxisScale& given, i64 position) {
  const i64 last = axis.input_size - 1;
  const double squeeze = a.antialiases ? within(given.scale, 0.25 / axis.input_size, 1) : 1;
  const bool is_linear = a.interpolation == Interpolation::Linear;
  const double radius = (is_linear ? 1 : 2) / squeeze;
  const double center = within(coordinate_of<double>(a.coordinates, axis, given, position), -radius, last + radius);
  const i64 low = static_cast<i64>(floor(center) - ceil(radius)) + 1;
  const i64 high = static_cast<i64>(floor(center) + ceil(radius));
  // The sum over the indices from `begin` to `end`, both included.
  const auto weight_of = [&](i64 begin, i64 end) {
    double sum = 0;
#pragma unroll 1
    for (i64 index = begin; index <= end; ++index) {
      if (a.excludes_outside && (index < 0 || index > last)) continue;
      const double distance = (index - center) * squeeze;
      sum += is_linear ? fmax(1 - fabs(distance), 0.0) : cubic_weight(distance, a.cubic_coefficient);
    }
    return sum;
  };
  const double total = weight_of(low, high);
  const i64 first = clip_of(low, 0LL, last);
  const i64 final = clip_of(high, 0LL, last);
#pragma unroll 1
  for (i64 tap = first; tap <= final; ++tap) {
    // An element at an end also stands for the indices beyond it.
    const double weight = weight_of(tap == first ? low : tap, tap == final ? high : tap) / (total != 0 ? total : 1);
    const i64 place = position * axis.most_taps + tap - first;
    if (a.weight_bytes == sizeof(float)) {
      static_cast<float*>(axis.weights)[place] = static_cast<float>(weight);
    } else {
      static_cast<double*>(axis.weights)[place] = weight;
    }
  }
  return {static_cast<int>(first), static_cast<int>(final - first + 1)};
}

// The grid's second dimension is the axis.
DEVICE void find_resize_taps(const ResizeTapsArguments& a) {
  const ResizeAxis& axis = a.axes[blockIdx.y];
  const i64 position = thread_index();
  if (position >= axis.size.value) return;
  Taps& taps = axis.taps[position];
  taps = {0, 0};
  const float scale = resolve<const float>(a.scales)[blockIdx.y];
  if (!(scale >= 0) || is_inf_of(scale)) return report(a.fault, __float_as_uint(scale));
  if (axis.input_size == 0) return;
  AxisScale given{scale != 0 ? scale : static_cast<double>(axis.size.value) / axis.input_size, 0, 1};
  const bool crops = a.coordinates == Coordinates::TfCropAndResize;
  if (crops) {
    given.start = resolve<const float>(a.region)[blockIdx.y];
    given.end = resolve<const float>(a.region)[gridDim.y + blockIdx.y];
  }
  // What a comparison decides is computed in float32, as ONNX Runtime does, so that ties fall the same way.
  const float rough = coordinate_of<float>(a.coordinates, axis, given, position);
  const i64 last = axis.input_size - 1;
  if (crops && !(rough >= 0 && rough <= static_cast<float>(last))) return;
  taps = a.interpolation == Interpolation::Nearest
             ? Taps{static_cast<int>(within(round_by(a.nearest, rough), 0, last)), 1}
             : weigh_taps(a, axis, given, position);
}

}  // namespace ranvier::cuda::kernels
