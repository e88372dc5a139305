// Runs a graph on the CUDA device and holds it against the interpreter, as support/on_cpu.h does for the CPU.
// The device is whatever RANVIER_CUDA_PATH leads to, which by default is the double.
#pragma once

#include "cuda/workshop.h"
#include "support/on_cpu.h"

namespace ranvier::test {

struct GpuOptions {
  Tolerance tolerance{1e-5, 1e-5};
  bool optimize = true;
  cuda::Precision precision = cuda::Precision::Fp32;
  // Where not empty, the plan must have a step whose name starts with this.
  std::string kernel;
  bool allows_host_steps = false;
  bool allows_fallback = false;  // from a graph that cannot be recorded
  bool use_graphs = true;
  bool use_conditionals = true;
};

// A module that is compiled for the GPU, with one executor. Inputs and results are on the host.
class GpuProgram {
 public:
  explicit GpuProgram(ir::Module module, const GpuOptions& options = {});

  void prepare(const Data& inputs) { executor_.prepare(inputs); }
  // The results are copies.
  Data run(const Data& inputs);
  std::string plan() const { return program_.describe(); }
  runtime::Allowance& allowance() { return allowance_; }

 private:
  runtime::Program program_;
  runtime::Allowance allowance_;
  runtime::Executor executor_;
};

// Each of the `runs` is made twice, since the second is a recorded graph.
testing::AssertionResult gpu_matches_reference_on_each(const BuildFunction& build, const std::vector<Data>& runs,
                                                       const GpuOptions& options = {});
testing::AssertionResult gpu_matches_reference(const BuildFunction& build, const Data& inputs,
                                               const GpuOptions& options = {});
testing::AssertionResult gpu_matches_reference(const ir::Op& op, const Data& inputs, const GpuOptions& options = {});

}  // namespace ranvier::test
