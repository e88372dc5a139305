#pragma once

#include "cpu/kernels/finish.h"
#include "cpu/kernels/window.h"

namespace ranvier::cpu {

// A convolution with as many filters as channels, each of which reads its own channel, or a group of them that is
// narrower than a vector. Channels are dense in every operand.
struct Depthwise {
  // Adjacent outputs computed together: enough sums to keep two multipliers busy, and they share their inputs.
  static constexpr int kPixels = 8;

  // A band is an input that needs no checks along its rows: its pixels are a known distance apart, which is the widest
  // panel of a product, and zeros fill each row to the width that band_width gives, from the start of the padding.
  static constexpr int64_t kBandChannels = 64;
  static int64_t band_width(const WindowAxis& axis) {
    return std::max(axis.before + axis.input, axis.span(round_up(axis.output, kPixels)));
  }
  // Whether the window has a kernel of its own: for these, a row of taps fits the registers beside the sums.
  static bool can_read_band(const WindowAxis& axis) {
    return axis.dilation == 1 &&
           ((axis.stride <= 2 && (axis.kernel == 3 || axis.kernel == 5)) || (axis.stride == 1 && axis.kernel == 7));
  }

  WindowAxes axes;
  Interval channels;  // from a whole number of vectors
  int members = 1;    // of each group; they divide a vector
  ImageStrides x_strides;
  ImageStrides y_strides;
  ImageStrides addend_strides;
  bool reads_band = false;

  const float* x = nullptr;
  const float* weights = nullptr;  // from pack_depthwise
  const float* addend = nullptr;
  float* y = nullptr;
  Finish finish;
};

// From [channels, taps] to [blocks of channels, taps, block], with the last block padded with zeros. The taps are those
// of all the members.
inline constexpr int64_t kDepthwiseBlock = 16;
inline int64_t packed_depthwise_size(int64_t channels, int64_t taps) {
  return round_up(channels, kDepthwiseBlock) * taps;
}
void pack_depthwise(const float* filters, int64_t channels, int64_t taps, float* packed);

void convolve_depthwise(const Depthwise& convolution, Interval lines);

}  // namespace ranvier::cpu
