#include <algorithm>

#include "cuda/steps/kinds.h"
#include "cuda/steps/steps.h"

namespace ranvier::cuda {
namespace {

const StepKind* step_for(ir::OpKind kind) {
  using enum ir::OpKind;
  switch (kind) {
    case Iota: return &kIotaStep;
    case Pad: return &kPadStep;
    case Gather:
    case GatherElements:
    case GatherNd: return &kGatherStep;
    case ScatterElements:
    case ScatterNd: return &kScatterStep;
    case Reduce: return &kReduceStep;
    case ArgReduce: return &kArgReduceStep;
    case Cumulate: return &kCumulateStep;
    case Softmax: return &kSoftmaxStep;
    case Normalize: return &kNormalizeStep;
    case TopK: return &kTopKStep;
    case NonZero: return &kNonZeroStep;
    case SuppressBoxes: return &kSuppressStep;
    case MatMul: return &kMatMulStep;
    case Attention: return &kAttentionStep;
    case Conv:
    case ConvTranspose: return &kConvStep;
    case Pool: return &kPoolStep;
    case Resize: return &kResizeStep;
    case GridSample: return &kGridSampleStep;
    default: return nullptr;
  }
}

class PartsStep final : public CopyableStep<PartsStep> {
 public:
  explicit PartsStep(StepParts parts) : parts_(std::make_shared<const StepParts>(std::move(parts))) {}

  std::string_view name() const override { return parts_->name; }
  void configure(Launch& launch) override {
    if (parts_->scratch_bytes) launch.reserve_scratch(parts_->scratch_bytes(launch));
  }
  void enqueue(Launch& launch) override { parts_->enqueue(launch); }
  std::string describe_fault(const FaultDetails& details) const override {
    return parts_->describe_fault ? parts_->describe_fault(details) : Step::describe_fault(details);
  }

 private:
  std::shared_ptr<const StepParts> parts_;
};

}  // namespace

std::unique_ptr<Step> make_step(StepParts parts) { return std::make_unique<PartsStep>(std::move(parts)); }

std::optional<plan::Support> support_any(const ir::Node& /*node*/) { return plan::Support{}; }

std::optional<plan::Support> support_numbers(const ir::Node& node) {
  const DType dtype = node.inputs[0]->dtype();
  if (!is_float(dtype) && !is_integer(dtype) && dtype != DType::Bool) return std::nullopt;
  return plan::Support{};
}

std::optional<plan::Support> support_of(const ir::Node& node, const Workshop& /*workshop*/) {
  const StepKind* kind = step_for(node.op.kind());
  return kind ? kind->support(node) : std::nullopt;
}

bool may_vary(const plan::Task& task) {
  if (task.kind != plan::Task::Kind::Node) return true;
  const StepKind* kind = step_for(task.node->op.kind());
  if (kind == &kMatMulStep) return std::ranges::none_of(task.node->inputs, &ir::Value::is_constant);
  return kind != nullptr && kind != &kConvStep;
}

std::unique_ptr<Step> compile_step(const plan::Task& task, const runtime::ConstantSource& constants,
                                   const Workshop& workshop) {
  if (task.kind == plan::Task::Kind::Copy) return make_copy_step(workshop);
  if (task.kind == plan::Task::Kind::Formula) return make_formula_step(task.formula, workshop);
  if (!support_of(*task.node, workshop)) return nullptr;
  return step_for(task.node->op.kind())->compile({*task.node, task.epilogue, constants, workshop});
}

}  // namespace ranvier::cuda
