// Runs CUDA source on the CPU, with a fiber for each thread. To the double, a "cubin" is the source and a NUL.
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
  // Never called from two threads at once.
  virtual void run(std::array<unsigned, 3> blocks, std::array<unsigned, 3> threads, size_t shared_bytes,
                   const void* parameter) const = 0;
};

// Says that a source will be needed, so that several can be compiled together.
void announce(const std::string& source);

// Whether the source defines this kernel. It compiles nothing.
bool has_kernel(const std::string& source, const std::string& entry);

// Compiles the source, if that has not been done, with AddressSanitizer where the process has it.
std::shared_ptr<const Kernel> load(const std::string& source, const std::string& entry);

}  // namespace ranvier::shim
