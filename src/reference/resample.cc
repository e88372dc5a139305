#include "reference/resample.h"

#include <cmath>

#include "base/error.h"

namespace ranvier::reference {
namespace {

using ir::Coordinates;
using ir::Interpolation;

float round_by(ir::NearestRule rule, float x) {
  // A half that rounding has moved a little, as in 1 / (2.0F / 13), is still a half.
  constexpr float kSlack = 1e-6F;
  const float below = std::floor(x);
  switch (rule) {
    case ir::NearestRule::RoundPreferFloor: return x - below - 0.5F > kSlack ? below + 1 : below;
    case ir::NearestRule::RoundPreferCeil: return x - below - 0.5F >= -kSlack ? below + 1 : below;
    case ir::NearestRule::Ceil: return std::ceil(x);
    case ir::NearestRule::Floor: break;
  }
  return below;
}

}  // namespace

double cubic_weight(double distance, double coefficient) {
  const double d = std::abs(distance);
  if (d <= 1) return ((coefficient + 2) * d - (coefficient + 3)) * d * d + 1;
  return d < 2 ? coefficient * (((d - 5) * d + 8) * d - 4) : 0;
}

AxisSampler::AxisSampler(const ir::Resize& op, size_t index, int64_t input_size, int64_t output_size,
                         const float* scales, const float* region)
    : op_(&op), input_size_(input_size), output_size_(output_size), scale_(scales[index]) {
  if (!(scale_ >= 0) || std::isinf(scale_)) fail("cannot resize by a scale of {}", scale_);
  if (scale_ == 0) scale_ = static_cast<double>(output_size) / static_cast<double>(input_size);
  if (op.coordinates == Coordinates::TfCropAndResize) {
    region_start_ = region[index];
    region_end_ = region[op.axes.size() + index];
  }
}

int64_t AxisSampler::max_taps(const ir::Resize& op, int64_t input_size) {
  if (op.interpolation == Interpolation::Nearest) return 1;
  if (op.antialias) return input_size;
  return op.interpolation == Interpolation::Linear ? 2 : 4;
}

template <class T>
T AxisSampler::coordinate(int64_t position) const {
  const auto x = static_cast<T>(position);
  const auto scale = static_cast<T>(scale_);
  const auto input = static_cast<T>(input_size_);
  const auto output = static_cast<T>(output_size_);
  const T half = 0.5;
  switch (op_->coordinates) {
    case Coordinates::HalfPixel: return (x + half) / scale - half;
    case Coordinates::HalfPixelSymmetric:
      // The sum is in float64 for either type.
      return static_cast<T>(input / 2 * (1 - output / (scale * input)) + (x + 0.5) / scale - 0.5);
    case Coordinates::PytorchHalfPixel: return output_size_ > 1 ? (x + half) / scale - half : 0;
    case Coordinates::AlignCorners: return output_size_ > 1 ? x * (input - 1) / (output - 1) : 0;
    case Coordinates::Asymmetric: return x / scale;
    case Coordinates::TfHalfPixelForNearest: return (x + half) / scale;
    case Coordinates::TfCropAndResize: break;
  }
  const T start = region_start_;
  const T end = region_end_;
  if (output_size_ == 1) return half * (start + end) * (input - 1);
  return start * (input - 1) + x * (end - start) * (input - 1) / (output - 1);
}

AxisSampler::Taps AxisSampler::taps(int64_t position, double* weights) const {
  // What is decided by a comparison is computed in float32, as ONNX Runtime does, so that ties fall the same way.
  const auto rough = coordinate<float>(position);
  const int64_t last = input_size_ - 1;
  if (op_->coordinates == Coordinates::TfCropAndResize && !(rough >= 0 && rough <= static_cast<float>(last))) return {};
  // fmax and fmin turn NaN into a bound.
  const auto within = [](double x, double low, double high) { return std::fmin(std::fmax(x, low), high); };
  if (op_->interpolation == Interpolation::Nearest) {
    weights[0] = 1;
    return {static_cast<int64_t>(within(round_by(op_->nearest, rough), 0, static_cast<double>(last))), 1};
  }

  // Antialiasing stretches the filter. The bound only keeps a scale that does not match the sizes from taking long.
  const double squeeze = op_->antialias ? std::clamp(scale_, 0.25 / static_cast<double>(input_size_), 1.0) : 1;
  const bool is_linear = op_->interpolation == Interpolation::Linear;
  const double radius = (is_linear ? 1 : 2) / squeeze;
  const double center = within(coordinate<double>(position), -radius, static_cast<double>(last) + radius);
  const auto reach = static_cast<int64_t>(std::ceil(radius));
  const auto below = static_cast<int64_t>(std::floor(center));
  const auto inside = [&](int64_t index) { return std::clamp<int64_t>(index, 0, last); };
  Taps taps{inside(below - reach + 1)};
  taps.count = inside(below + reach) - taps.first + 1;
  std::fill_n(weights, taps.count, 0.0);
  double total = 0;
  for (int64_t index = below - reach + 1; index <= below + reach; ++index) {
    if (op_->exclude_outside && index != inside(index)) continue;
    const double distance = (static_cast<double>(index) - center) * squeeze;
    const double weight =
        is_linear ? std::max(1 - std::abs(distance), 0.0) : cubic_weight(distance, op_->cubic_coefficient);
    weights[inside(index) - taps.first] += weight;
    total += weight;
  }
  for (int64_t i = 0; i < taps.count && total != 0; ++i) weights[i] /= total;
  return taps;
}

}  // namespace ranvier::reference
