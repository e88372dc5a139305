// The inside of Program, which executors read.
#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "plan/plan.h"
#include "runtime/executor.h"
#include "runtime/program.h"
#include "runtime/sizes.h"

namespace ranvier::runtime {

// The slots of a view's shape, strides and offset in bytes.
struct ViewSlots {
  std::vector<int> shape;
  std::vector<int> strides;
  int offset = 0;
};

struct CompiledStep {
  std::unique_ptr<Kernel> kernel;  // null for all but the Compute steps that the device took
  std::vector<ViewSlots> views;    // of the inputs, then the outputs
  std::vector<int> watched;        // the symbols on which its binding depends
  bool foreseeable = true;         // they are all sizes of the inputs
  std::string label;               // its name, where the device has its own way to run it
};

// How a device with memory of its own runs one program.
class Schedule {
 public:
  virtual ~Schedule() = default;
  virtual std::unique_ptr<Executor::State> make_executor(Allowance& allowance) const = 0;
};

struct CompiledProgram {
  // The program of a deferred region for inputs with this signature.
  std::shared_ptr<const Program> variant(const ir::Node& deferred, const std::string& signature,
                                         std::span<const Datum> inputs) const;

  ir::Module module;
  std::shared_ptr<const Device> device;
  Program::Optimizer optimizer;
  plan::Plan plan;
  SizeProgram sizes;
  std::vector<DeviceMemory> constants;  // by block
  std::unordered_map<const plan::Step*, CompiledStep> steps;
  std::vector<ViewSlots> results;
  std::unique_ptr<const Schedule> schedule;  // null where the runtime's own executor runs it

  mutable std::mutex variants_mutex;
  mutable std::map<std::pair<const ir::Node*, std::string>, std::shared_ptr<const Program>> variants;
};

// A model whose data decides its structure could ask for any number of variants, so old ones are dropped.
inline constexpr size_t kKeptVariants = 64;

// Such as "conv.depthwise", "reference.top_k" or "loop".
std::string name_of(const plan::Step& step, const CompiledStep& compiled);
// The names of the ONNX nodes that a step computes.
std::vector<std::string> node_names_of(const plan::Step& step);

}  // namespace ranvier::runtime
