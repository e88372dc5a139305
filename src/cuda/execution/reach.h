#pragma once

#include "runtime/kernel.h"

namespace ranvier::cuda {

// The bytes around an operand's address that its elements lie in. Strides may be negative.
struct Reach {
  int64_t before = 0;
  int64_t bytes = 0;

  explicit Reach(const runtime::Operand& operand) {
    if (element_count(operand.shape) == 0) return;
    const auto size = static_cast<int64_t>(size_of(operand.dtype));
    bytes = size;
    for (int axis = 0; axis < operand.rank(); ++axis) {
      const int64_t length = (operand.shape[axis] - 1) * operand.strides[axis] * size;
      bytes += std::abs(length);
      if (length < 0) before -= length;
    }
  }
};

}  // namespace ranvier::cuda
