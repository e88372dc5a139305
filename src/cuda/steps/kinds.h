// The step of each operation.
#pragma once

#include "cuda/step.h"

namespace ranvier::cuda {

// What a step is compiled from.
struct StepSource {
  const ir::Node& node;
  const plan::Epilogue& epilogue;
  const runtime::ConstantSource& constants;
  const Workshop& workshop;

  DType dtype(size_t input = 0) const { return node.inputs[input]->dtype(); }
};

struct StepKind {
  // Nothing, for a node that is left to the host. `compile` sees only the others.
  std::optional<plan::Support> (*support)(const ir::Node& node);
  std::unique_ptr<Step> (*compile)(const StepSource& source);
};

extern const StepKind kIotaStep, kPadStep, kGatherStep, kScatterStep;
extern const StepKind kReduceStep, kArgReduceStep, kCumulateStep, kSoftmaxStep, kNormalizeStep;
extern const StepKind kTopKStep, kNonZeroStep, kSuppressStep;
extern const StepKind kMatMulStep, kAttentionStep, kConvStep, kPoolStep, kResizeStep, kGridSampleStep;

std::unique_ptr<Step> make_copy_step(const Workshop& workshop);
// Null where it has more operands than a kernel can take.
std::unique_ptr<Step> make_formula_step(const plan::Formula& formula, const Workshop& workshop);

// Dense operands, of any type.
std::optional<plan::Support> support_any(const ir::Node& node);
// Dense operands, of which the first is made of numbers or bools.
std::optional<plan::Support> support_numbers(const ir::Node& node);

// A step that works out its launch anew each time, which a recorded graph then saves it from.
struct StepParts {
  std::string_view name;
  std::function<void(Launch&)> enqueue;
  std::function<size_t(const Launch&)> scratch_bytes = nullptr;
  std::string (*describe_fault)(const FaultDetails&) = nullptr;
};
std::unique_ptr<Step> make_step(StepParts parts);

}  // namespace ranvier::cuda
