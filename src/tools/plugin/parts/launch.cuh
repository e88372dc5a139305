#pragma once

#include <cuda_runtime.h>

#include "support.h"

namespace generated {

// Each thread takes every element that lies a whole grid after its last.
#define FOR_EACH(index, count)                                                          \
  for (int64_t index = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; index < (count); \
       index += int64_t(gridDim.x) * blockDim.x)

template <class Operands>
void launch(void (*kernel)(Operands, int64_t), const Operands& operands, int64_t count, void* stream) {
  if (count == 0) return;
  constexpr int kThreads = 256;
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(unsigned(min(div(count + kThreads - 1, kThreads), 65535)));
  config.blockDim = dim3(kThreads);
  config.stream = static_cast<cudaStream_t>(stream);
  const cudaError_t status = cudaLaunchKernelEx(&config, kernel, operands, count);
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace generated
