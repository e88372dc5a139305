// A stand-in for the driver, NVRTC, cuBLASLt and cuDNN, as one library under all four names. This is what the driver's
// part offers to the others.
#pragma once

#include <cuda.h>

#include <functional>
#include <string>

#define RANVIER_DOUBLE_EXPORT extern "C" __attribute__((visibility("default")))

namespace ranvier::cuda_double {

// Queues a library's kernel, or records it where the stream is capturing. Device memory can be touched only in `work`.
void enqueue(CUstream stream, const std::string& name, std::function<void()> work);

// Ends the process unless these bytes lie within one live allocation of device memory. It may be called in `work`.
void require_device_memory(const void* data, size_t bytes, const char* what);

// Ends the process unless a context is current on this thread.
void require_context(const char* caller);

// Ends the process with a message: the caller has broken a rule that a real driver need not report.
[[noreturn]] void violation(const std::string& message);

// What a kernel's `cudaGraphSetConditional` does.
void set_conditional(unsigned long long handle, unsigned int value);

}  // namespace ranvier::cuda_double
