#pragma once

#include "cpu/kernels/finish.h"
#include "cpu/kernels/window.h"

namespace ranvier::cpu {

// A convolution with one filter for each channel. Channels are dense in every operand.
struct Depthwise {
  WindowAxes axes;
  int64_t channels = 0;
  ImageStrides x_strides;
  ImageStrides y_strides;
  ImageStrides addend_strides;

  const float* x = nullptr;
  const float* weights = nullptr;  // from pack_depthwise
  const float* addend = nullptr;
  float* y = nullptr;
  Finish finish;
};

// From [channels, taps] to [blocks of channels, taps, block], with the last block padded with zeros.
inline constexpr int64_t kDepthwiseBlock = 16;
inline int64_t packed_depthwise_size(int64_t channels, int64_t taps) {
  return round_up(channels, kDepthwiseBlock) * taps;
}
void pack_depthwise(const float* filters, int64_t channels, int64_t taps, float* packed);

void convolve_depthwise(const Depthwise& convolution, Interval lines);

}  // namespace ranvier::cpu
