// The geometry of convolution and pooling. Images have three spatial axes here, of which the first may have size 1.
#pragma once

#include <algorithm>
#include <array>

#include "base/extents.h"
#include "cpu/kernels/interval.h"

namespace ranvier::cpu {

inline constexpr int kSpatialAxes = 3;

struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  // The input position under the first tap of an output's window.
  int64_t origin(int64_t position) const { return position * stride - before; }
  // How many positions of the padded input lie under `outputs` adjacent windows.
  int64_t span(int64_t outputs) const { return (outputs - 1) * stride + (kernel - 1) * dilation + 1; }

  // The taps of an output's window that fall on input positions from `low` up to `high`.
  Interval taps_within(int64_t position, int64_t low, int64_t high) const {
    const auto taps_below = [&](int64_t limit) {
      const int64_t distance = std::max<int64_t>(0, limit - origin(position));
      return std::min(kernel, dilation == 1 ? distance : divide_up(distance, dilation));
    };
    return {taps_below(low), taps_below(high)};
  }
  Interval taps_inside(int64_t position) const { return taps_within(position, 0, input); }
};

using WindowAxes = std::array<WindowAxis, kSpatialAxes>;

// In floats.
struct ImageStrides {
  int64_t image = 0;
  std::array<int64_t, kSpatialAxes> spatial = {};
  int64_t channel = 1;
};

// One row of pixels along the last spatial axis of an output.
struct Line {
  int64_t image;
  int64_t depth;
  int64_t height;

  static Line numbered(int64_t index, const WindowAxes& axes) {
    const int64_t plane = index / axes[1].output;
    return {plane / axes[0].output, plane % axes[0].output, index % axes[1].output};
  }
  int64_t offset(const ImageStrides& strides) const {
    return image * strides.image + depth * strides.spatial[0] + height * strides.spatial[1];
  }
};

}  // namespace ranvier::cpu
