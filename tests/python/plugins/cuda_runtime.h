// Enough of CUDA for a generated plugin's kernels to run on the host, a thread at a time and the last first.
#pragma once

#define __global__

struct dim3 {
  dim3(unsigned size = 1) : x(size) {}
  unsigned x;
};
inline thread_local dim3 gridDim, blockDim, blockIdx, threadIdx;

using cudaStream_t = void*;
enum cudaError_t { cudaSuccess };
inline const char* cudaGetErrorString(cudaError_t /*status*/) { return "no error"; }

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  cudaStream_t stream;
};

template <class Kernel, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, Kernel kernel, Arguments... arguments) {
  gridDim = config->gridDim;
  blockDim = config->blockDim;
  for (blockIdx.x = gridDim.x; blockIdx.x-- > 0;) {
    for (threadIdx.x = blockDim.x; threadIdx.x-- > 0;) kernel(arguments...);
  }
  return cudaSuccess;
}
