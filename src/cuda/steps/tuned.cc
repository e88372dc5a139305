#include "cuda/steps/tuned.h"

#include "cuda/steps/spaces.h"

namespace ranvier::cuda {
namespace {

// A product of quantised integers runs in float32 because that is exact.
bool holds_integers(const ir::Value* value) {
  while (ir::made_by<ir::Slice>(value) || ir::made_by<ir::Reshape>(value) || ir::made_by<ir::Transpose>(value)) {
    value = value->node->inputs[0];
  }
  return ir::mapped_by(value, ir::Fn::Cast) && is_integer(value->node->inputs[0]->dtype());
}

// The addend as the result's batch of matrices, where its strides allow that.
std::optional<MatrixLayout> addend_layout(const Launch& launch, const runtime::Operand& addend,
                                          const ProductProblem& problem) {
  const kernels::Space<1> rows = space_of<1>(leading(addend.shape, 1), {addend.strides});
  const int64_t row_stride = rows.axes[0].strides[0];
  const bool is_batched = rows.rank == 2 && rows.axes[0].size.value == problem.rows;
  if (rows.rank > 1 && !is_batched) return std::nullopt;
  const int64_t batch_stride = is_batched ? rows.axes[1].strides[0] : row_stride * problem.rows;
  const auto layout =
      matrix_layout(problem.rows, problem.columns, row_stride, 1, batch_stride, launch.alignment(addend));
  return layout && !layout->is_transposed ? layout : std::nullopt;
}

}  // namespace

TunedStep::TunedStep(const StepSource& source)
    : hardware_(source.workshop.hardware()),
      finisher_(source),
      allows_tf32_(source.workshop.precision() == Precision::Tf32 && source.dtype() == DType::Float32 &&
                   hardware_.architecture >= 80 && !holds_integers(source.node.inputs[0])) {}

void TunedStep::configure(Launch& launch) {
  ways_.clear();
  problem_.clear();
  scratch_ = {};
  workspace_bytes_ = chosen_ = 0;
  calls_library_ = false;
  offer_ways(launch);
  launch.reserve_scratch(scratch_.bytes() + workspace_bytes_);
}

void TunedStep::enqueue(Launch& launch) { ways_[chosen_](launch); }

void TunedStep::warm_up(Launch& launch) {
  chosen_ = launch.choose(fmt::format("{}of {}", problem_, ways_.size()), ways_.size(),
                          [&](size_t index) { ways_[index](launch); });
}

void TunedStep::offer_library(const std::string& key, size_t count, size_t workspace_bytes,
                              const std::function<void(Launch&, size_t, std::byte*)>& enqueue) {
  if (count == 0) return;
  calls_library_ = true;
  problem_ += fmt::format("{}: {}; ", key, count);
  workspace_bytes_ = std::max(workspace_bytes_, workspace_bytes);
  for (size_t i = 0; i < count; ++i) {
    ways_.emplace_back([this, enqueue, i](Launch& launch) { enqueue(launch, i, launch.scratch() + scratch_.bytes()); });
  }
}

void TunedStep::offer_products(Launch& launch, ProductProblem problem, const Factors& factors) {
  problem.dtype = launch.outputs[0].dtype;
  problem.allows_tf32 = allows_tf32_;
  problem.result_alignment = launch.alignment(launch.outputs[0]);
  const auto offer = [&](const ProductProblem& asked, bool is_fused) {
    const std::shared_ptr<ProductPlans> plans = plan_product(launch, asked, hardware_);
    offer_library(asked.key(), plans->count(), plans->workspace_bytes(),
                  [this, plans, factors, is_fused](Launch& launch, size_t index, std::byte* workspace) {
                    const auto [a, b] = factors(launch);
                    const runtime::Operand* addend = is_fused ? finisher_.addend(launch) : nullptr;
                    plans->enqueue(index,
                                   {a, b, addend ? addend->data() : nullptr, is_fused ? finisher_.bias() : nullptr,
                                    launch.outputs[0].data(), workspace},
                                   launch.stream());
                    if (!is_fused) finisher_.enqueue(launch);
                  });
    return plans->count() > 0;
  };

  ProductProblem fused = problem;
  fused.bias = finisher_.bias();
  fused.activation = finisher_.activation();
  const runtime::Operand* addend = finisher_.addend(launch);
  if (addend != nullptr) fused.addend = addend_layout(launch, *addend, problem);
  if ((addend != nullptr && !fused.addend) || !offer(fused, true)) offer(problem, false);
}

}  // namespace ranvier::cuda
