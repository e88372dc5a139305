#pragma once

#include "cpu/kernels/window.h"

namespace ranvier::cpu {

// A box of one image, which may reach beyond its edges.
struct ImageBox {
  std::array<Interval, kSpatialAxes> ranges;
  int64_t channels = 0;

  // Of the box as a dense image of its own.
  ImageStrides strides() const;
};

// Copies the box to `to`, channels-last and dense, with zeros beyond the edges. The image may have any strides.
void copy_padded_box(const float* image, const ImageStrides& strides, const WindowAxes& axes, const ImageBox& box,
                     float* to);

}  // namespace ranvier::cpu
