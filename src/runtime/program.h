#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ir/graph.h"
#include "runtime/device.h"

namespace ranvier::runtime {

// A module, planned and compiled for one device. Any number of executors may share it.
class Program {
 public:
  // Prepares a module that a deferred region has just lowered, as the first was prepared.
  using Optimizer = std::function<void(ir::Module&)>;

  Program(ir::Module module, std::shared_ptr<const Device> device, Optimizer optimizer);
  ~Program();

  const ir::Module& module() const;
  // The plan as text: buffers, and steps with their kernels and ONNX nodes.
  std::string describe() const;

  using Compiled = CompiledProgram;
  const Compiled& compiled() const { return *compiled_; }

 private:
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace ranvier::runtime
