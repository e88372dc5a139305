#pragma once

#include <functional>
#include <memory>

#include "plan/target.h"
#include "plan/task.h"
#include "runtime/kernel.h"

namespace ranvier::runtime {

// Memory on a device. Its first byte is aligned for any vector.
using DeviceMemory = std::shared_ptr<std::byte>;

// Computes a value that is marked `is_constant`. Evict the tensor once it is packed.
using ConstantSource = std::function<Tensor(const ir::Value&)>;

// Somewhere to run. One device serves all the contexts of an engine, from any thread.
class Device : public plan::Target {
 public:
  // Null, for a task of Kind::Node whose support is the default, leaves the node to its reference kernel.
  virtual std::unique_ptr<Kernel> compile(const plan::Task& task, const ConstantSource& constants) const = 0;

  virtual DeviceMemory allocate(size_t bytes) const = 0;
  virtual DeviceMemory upload(const Tensor& constant) const = 0;
  virtual void copy(std::byte* to, const std::byte* from, size_t bytes) const = 0;
};

}  // namespace ranvier::runtime
