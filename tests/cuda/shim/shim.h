// Runs CUDA source on the CPU, with a fiber for each thread. To the double, a "cubin" is the source and a NUL.
//
// The source is compiled with checks of alignment and arithmetic, and with ASan where the process has it. Shared memory
// starts as NaN in every block. Each warp runs all the way to its next barrier before another starts, so that a missing
// barrier shows. Blocks, warps and lanes are shuffled, unless RANVIER_SHIM_ORDER is "forward" or "reverse" at the
// launch.
//
// Not covered: memory order between blocks, the PTX in machine.cuh, the accuracy of device math, and speed.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>

namespace ranvier::shim {

class Kernel {
 public:
  virtual ~Kernel() = default;
  // The size of its one parameter.
  virtual size_t parameter_bytes() const = 0;
  // Never called from two threads at once. A launch that a GPU would refuse, or hang in, is a violation.
  virtual void run(std::array<unsigned, 3> blocks, std::array<unsigned, 3> threads, size_t shared_bytes,
                   const void* parameter) const = 0;
};

// Whether the source defines this kernel. It compiles nothing.
bool has_kernel(const std::string& source, const std::string& entry);

// Compiles the source, unless the folder RANVIER_SHIM_CACHE has it.
std::shared_ptr<const Kernel> load(const std::string& source, const std::string& entry);

}  // namespace ranvier::shim
