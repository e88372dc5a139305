// Winograd's minimal filtering for 3 x 3 kernels of stride 1. A patch of 4 x 4 outputs takes 36 multiplications for
// each pair of channels in place of 144, and one of 2 x 2 takes 16 in place of 36. Inputs and filters are transformed
// to that many points, the channels are summed at each point by a matrix product, and the sums are transformed back.
#pragma once

#include "cpu/kernels/finish.h"
#include "cpu/kernels/interval.h"

namespace ranvier::cpu {

// A square of pixels with dense channels. Only those in `rows` and `columns` exist.
struct PixelPatch {
  int64_t offset;  // of its corner
  int64_t row_stride;
  int64_t column_stride;
  Interval rows;
  Interval columns;
};

// In each transformed array, the channels of one point are dense and padded to whole vectors.
struct WinogradTransforms {
  int side;  // of a patch of outputs

  int points() const { return (side + 2) * (side + 2); }

  // From [9 taps][count] to [points][count], where the count is whole vectors.
  void (*filters)(const float* taps, float* points, int64_t count);
  void (*inputs)(const float* x, const PixelPatch& patch, int64_t channels, float* points, int64_t point_stride);
  // Also adds the bias and the addend, which may be null, and finishes.
  void (*outputs)(const float* points, int64_t point_stride, int64_t channels, const Finish& finish,
                  const float* addend, const PixelPatch& addend_patch, float* y, const PixelPatch& patch);
};

// For a side of 2 or 4.
WinogradTransforms winograd_transforms(int side);

}  // namespace ranvier::cpu
