#pragma once

#include "numbers.cuh"

namespace ranvier::cuda::kernels {

// The weight of a sample that lies `distance` away, in Keys's cubic convolution.
template <class W>
DEVICE W cubic_weight(W distance, W coefficient) {
  const W d = fabs(distance);
  if (d <= 1) return ((coefficient + 2) * d - (coefficient + 3)) * d * d + 1;
  return d < 2 ? coefficient * (((d - 5) * d + 8) * d - 4) : 0;
}

}  // namespace ranvier::cuda::kernels
