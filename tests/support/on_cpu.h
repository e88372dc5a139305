// Runs a graph on the CPU device and holds it against the interpreter:
//
//   EXPECT_TRUE(matches_reference([](Builder& b, const Values& x) { return Values{b.matmul(x[0], x[1])}; },
//                                 {random.floats({3, 5}), random.floats({5, 7})}));
#pragma once

#include "builder/builder.h"
#include "runtime/executor.h"
#include "support/tensors.h"

namespace ranvier::test {

using Data = std::vector<Datum>;
// Gives a graph's results from its parameters. It may be called more than once, and must build the same each time.
using BuildFunction = std::function<ir::Values(Builder& b, const ir::Values& parameters)>;

struct RunOptions {
  Tolerance tolerance{1e-5, 1e-5};
  bool optimize = true;  // and verify after each pass
  int threads = 2;
  // Where not empty, some step's kernel must have a name that starts with this.
  std::string kernel;
};

ir::Module build_module(const BuildFunction& build, const std::vector<ir::Type>& parameters);

// A module that is compiled for the CPU, with one executor.
class CpuProgram {
 public:
  explicit CpuProgram(ir::Module module, const RunOptions& options = {});

  void prepare(const Data& inputs) { executor_.prepare(inputs); }
  // The results are copies.
  Data run(const Data& inputs);
  // The kernel of each step that has run, where the options name a kernel.
  std::vector<std::string> kernels() const;
  const runtime::Program& program() const { return program_; }

 private:
  runtime::Program program_;
  runtime::Allowance allowance_;
  runtime::Executor executor_;
};

// One executor takes all the `runs` in turn, and the interpreter takes them on the module as it was built.
// The parameters have the types of the first run's inputs, with a symbol for each size that differs among the runs.
testing::AssertionResult matches_reference_on_each(const BuildFunction& build, const std::vector<Data>& runs,
                                                   const RunOptions& options = {});

// The inputs are run twice, since the second run takes what the first has bound.
testing::AssertionResult matches_reference(const BuildFunction& build, const Data& inputs,
                                           const RunOptions& options = {});

// For a graph of one node.
testing::AssertionResult matches_reference(const ir::Op& op, const Data& inputs, const RunOptions& options = {});

}  // namespace ranvier::test
