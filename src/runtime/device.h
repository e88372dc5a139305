#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "plan/target.h"
#include "plan/task.h"
#include "runtime/kernel.h"

namespace ranvier::runtime {

// Memory on a device. Its first byte is aligned for any vector.
using DeviceMemory = std::shared_ptr<std::byte>;

// Computes a value that is marked `is_constant`. Evict the tensor once it is packed.
using ConstantSource = std::function<Tensor(const ir::Value&)>;

// What a device has worked out and need not work out again, by keys of its own.
using Caches = std::map<std::string, std::string>;

struct Allowance;
struct CompiledProgram;
class Queue;

// Somewhere to run. One device serves all the contexts of an engine, from any thread.
class Device : public plan::Target {
 public:
  // Null, for a task of Kind::Node whose support is the default, leaves the node to its reference kernel.
  virtual std::unique_ptr<Kernel> compile(const plan::Task& task, const ConstantSource& constants) const = 0;

  virtual DeviceMemory allocate(size_t bytes) const = 0;
  virtual DeviceMemory upload(const Tensor& constant) const = 0;
  virtual void copy(std::byte* to, const std::byte* from, size_t bytes) const = 0;

  // Rewrites an optimised module for this device.
  virtual void specialize(ir::Module& /*module*/) const {}
  // Whether preparing a context now would make choices that later contexts, and a saved engine, profit from.
  virtual bool wants_tuning() const { return false; }

  // ---- For a device whose memory the host cannot read
  // The calling thread may use the device while the result lives. It never fails.
  virtual std::shared_ptr<void> activate() const { return nullptr; }
  // Sees a program once its steps are compiled, and gives it a Schedule.
  virtual void finish(CompiledProgram& /*program*/, const ConstantSource& /*constants*/) const {}
  virtual std::shared_ptr<Queue> make_queue(Allowance& /*allowance*/) const { return nullptr; }
  virtual Caches caches() const { return {}; }
};

}  // namespace ranvier::runtime
