#include "cpu/kernels/padding.h"

#include <cstring>

#include "cpu/kernels/transpose.h"

namespace ranvier::cpu {
namespace {

void copy_pixels(const float* from, int64_t pixel_stride, int64_t channel_stride, int64_t pixels, int64_t channels,
                 float* to) {
  const bool dense_channels = channel_stride == 1 || channels == 1;
  if (dense_channels && pixel_stride == channels) {
    std::memcpy(to, from, pixels * channels * sizeof(float));
  } else if (dense_channels) {
    for (int64_t p = 0; p < pixels; ++p) std::copy_n(from + p * pixel_stride, channels, to + p * channels);
  } else if (pixel_stride == 1) {
    transpose_32(from, channel_stride, to, channels, channels, pixels);
  } else {
    for (int64_t p = 0; p < pixels; ++p) {
      for (int64_t c = 0; c < channels; ++c) *to++ = from[p * pixel_stride + c * channel_stride];
    }
  }
}

}  // namespace

ImageStrides ImageBox::strides() const {
  const int64_t line = ranges[2].size() * channels;
  const int64_t plane = ranges[1].size() * line;
  return {ranges[0].size() * plane, {plane, line, channels}};
}

void copy_padded_box(const float* image, const ImageStrides& strides, const WindowAxes& axes, const ImageBox& box,
                     float* to) {
  const Interval columns = box.ranges[2];
  const int64_t first = std::clamp<int64_t>(0, columns.begin, columns.end);
  const int64_t pixels = std::clamp(axes[2].input, first, columns.end) - first;
  const int64_t line = columns.size() * box.channels;
  for (int64_t d = box.ranges[0].begin; d < box.ranges[0].end; ++d) {
    for (int64_t h = box.ranges[1].begin; h < box.ranges[1].end; ++h, to += line) {
      if (d < 0 || d >= axes[0].input || h < 0 || h >= axes[1].input || pixels == 0) {
        std::fill_n(to, line, 0.0f);
        continue;
      }
      float* inside = std::fill_n(to, (first - columns.begin) * box.channels, 0.0f);
      copy_pixels(image + Line{0, d, h}.offset(strides) + first * strides.spatial[2], strides.spatial[2],
                  strides.channel, pixels, box.channels, inside);
      std::fill(inside + pixels * box.channels, to + line, 0.0f);
    }
  }
}

}  // namespace ranvier::cpu
