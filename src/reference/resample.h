// Where each element of a resized axis comes from. Resizing is separable, so this is all that a kernel needs to know
// of the attributes. Nothing here touches the heap.
#pragma once

#include "ir/ops.h"

namespace ranvier::reference {

// The weight of a sample that lies `distance` away, in Keys's cubic convolution.
double cubic_weight(double distance, double coefficient);

class AxisSampler {
 public:
  // The elements from `first` on, `count` of them. There are none where the position lies outside the input, and its
  // value is Resize::outside_value.
  struct Taps {
    int64_t first = 0;
    int64_t count = 0;
  };

  // For `op.axes[index]`, with the node's scales and region. Both sizes are at least 1. Throws where a scale is
  // negative or not finite. `op` must outlive this.
  AxisSampler(const ir::Resize& op, size_t index, int64_t input_size, int64_t output_size, const float* scales,
              const float* region);

  // The most taps that a position can have, whatever the scale.
  static int64_t max_taps(const ir::Resize& op, int64_t input_size);

  // Writes the weight of each tap. Nearest interpolation has one tap, of weight 1.
  Taps taps(int64_t position, double* weights) const;

 private:
  template <class T>
  T coordinate(int64_t position) const;

  const ir::Resize* op_;
  int64_t input_size_;
  int64_t output_size_;
  double scale_;
  float region_start_ = 0;
  float region_end_ = 1;
};

}  // namespace ranvier::reference
