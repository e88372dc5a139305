// What the doubles of cuBLASLt and cuDNN share. Each passes on to NVIDIA's own library whatever works without a GPU.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ranvier::cuda_double {

// A function of the real library, which lies in RANVIER_VENDOR_FOLDER.
void* vendor_symbol(const char* library, const char* name);

#define RANVIER_VENDOR(library, name)                                                             \
  ([] {                                                                                           \
    static const auto function =                                                                  \
        reinterpret_cast<decltype(&::name)>(ranvier::cuda_double::vendor_symbol(library, #name)); \
    return function;                                                                              \
  }())

enum class Number : uint8_t { Float16, BFloat16, Float32, Tf32, Float64 };

// A tensor in device memory, for the plain loops that stand in for a library's kernels.
class Numbers {
 public:
  // Ends the process unless it has that alignment, and `count` elements lie in one allocation.
  Numbers(Number type, const void* data, int64_t count, int64_t alignment, const char* what);

  // Tf32 is stored as float32, and loses its last 13 bits when it is read.
  double get(int64_t index) const;
  void set(int64_t index, double value) const;

 private:
  Number type_;
  void* data_;
};

// Adds one to what `ranvier_double_get` gives for this name.
void count_call(const char* name);

double dot(const double* a, const double* b, int64_t count);

// Checks a workspace and ruins it, as a kernel may. Call it in the queued work.
void use_workspace(void* workspace, size_t bytes);

}  // namespace ranvier::cuda_double
