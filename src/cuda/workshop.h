#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cuda/function.h"
#include "runtime/device.h"

namespace ranvier::cuda {

enum class Precision : uint8_t { Fp32, Tf32, Fp16, Bf16 };

struct Hardware {
  std::string name;
  int ordinal = 0;
  int architecture = 0;  // 90 for sm_90
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;  // the most that a launch may ask for
};

// What a device lends to the steps that it compiles. It outlives them, and serves any thread.
class Workshop {
 public:
  virtual const Hardware& hardware() const = 0;
  virtual Precision precision() const = 0;
  // Whether the steps are for turns of a loop on the card whose sizes vary. They then call no library, and their
  // kernels find their arguments in memory.
  virtual bool sizes_vary() const { return false; }
  // Each distinct source is compiled once, however many entries are taken from it. Ask only while compiling a step, for
  // every variant that it may launch: a new shape must compile nothing.
  virtual const Function& function(const std::string& source, std::string_view entry) const = 0;
  // The memory is 256-byte aligned, and holds the constant when this returns.
  virtual runtime::DeviceMemory upload(const Tensor& constant) const = 0;

 protected:
  ~Workshop() = default;
};

}  // namespace ranvier::cuda
