#pragma once

#include "cpu/kernels/window.h"
#include "ir/ops.h"

namespace ranvier::cpu {

// Any pooling but ArgMax. Channels are dense in both operands.
struct Pooler {
  ir::Pooling pooling = ir::Pooling::Max;
  WindowAxes axes;
  int64_t channels = 0;
  ImageStrides x_strides;
  ImageStrides y_strides;

  const float* x = nullptr;
  float* y = nullptr;
};

void pool_lines(const Pooler& pooler, Interval lines);

}  // namespace ranvier::cpu
