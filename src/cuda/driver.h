// The driver's functions. `cuda.h` renames many by macro and changes some from release to release, so each is resolved
// at the version whose signature it has here.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string_view>

namespace ranvier::cuda {

// clang-format off
#define RANVIER_DRIVER_FUNCTIONS(X)                                                                                    \
  X(cuInit, 2000) X(cuGetErrorName, 6000) X(cuGetErrorString, 6000)                                                    \
  X(cuDeviceGetCount, 2000) X(cuDeviceGet, 2000) X(cuDeviceGetName, 2000) X(cuDeviceGetAttribute, 2000)                \
  X(cuDevicePrimaryCtxRetain, 7000) X(cuCtxPushCurrent, 4000) X(cuCtxPopCurrent, 4000)                                 \
  X(cuMemAlloc, 3020) X(cuMemFree, 3020) X(cuMemGetInfo, 3020) X(cuPointerGetAttributes, 7000)                         \
  X(cuMemHostAlloc, 2020) X(cuMemFreeHost, 2000) X(cuMemHostGetDevicePointer, 3020)                                    \
  X(cuMemcpyHtoDAsync, 3020) X(cuMemcpyDtoHAsync, 3020) X(cuMemcpyDtoDAsync, 3020) X(cuMemsetD8Async, 3020)            \
  X(cuModuleLoadData, 2000) X(cuModuleUnload, 2000) X(cuModuleGetFunction, 2000)                                       \
  X(cuFuncGetAttribute, 2020) X(cuFuncSetAttribute, 9000) X(cuLaunchKernel, 4000)                                      \
  X(cuStreamCreate, 2000) X(cuStreamDestroy, 4000) X(cuStreamSynchronize, 2000) X(cuStreamQuery, 2000)                 \
  X(cuStreamWaitEvent, 3020) X(cuStreamIsCapturing, 10000) X(cuStreamBeginCapture, 10010) X(cuStreamEndCapture, 10000) \
  X(cuEventCreate, 2000) X(cuEventDestroy, 4000) X(cuEventRecord, 2000) X(cuEventSynchronize, 2000)                    \
  X(cuEventElapsedTime, 2000)                                                                                          \
  X(cuGraphInstantiateWithFlags, 11040) X(cuGraphUpload, 11010) X(cuGraphLaunch, 10000) X(cuGraphDestroy, 10000)       \
  X(cuGraphExecDestroy, 10000)

#define RANVIER_CONDITIONAL_FUNCTIONS(X)                                                                               \
  X(cuStreamGetCaptureInfo, 12030) X(cuStreamUpdateCaptureDependencies, 12030) X(cuStreamBeginCaptureToGraph, 12030)   \
  X(cuGraphAddNode, 12030) X(cuGraphConditionalHandleCreate, 12030)
// clang-format on

struct Driver {
  int version = 0;                // 12060 for 12.6
  bool has_conditionals = false;  // without them, the second list is null

#define RANVIER_MEMBER(name, since) PFN_##name##_v##since name = nullptr;
  RANVIER_DRIVER_FUNCTIONS(RANVIER_MEMBER)
  RANVIER_CONDITIONAL_FUNCTIONS(RANVIER_MEMBER)
#undef RANVIER_MEMBER
};

// Opens and starts it on first use. Fails where there is no driver, or one that is too old or finds no GPU.
const Driver& driver();

[[noreturn]] void fail_in_driver(CUresult result, std::string_view doing);

// `doing` follows "while", as in "launching a kernel".
inline void check(CUresult result, std::string_view doing) {
  if (result != CUDA_SUCCESS) fail_in_driver(result, doing);
}

inline CUdeviceptr device_pointer(const void* data) { return reinterpret_cast<CUdeviceptr>(data); }
inline std::byte* bytes_at(CUdeviceptr address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace ranvier::cuda
