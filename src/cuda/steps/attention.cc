#include "cuda/steps/generated.h"
#include "cuda/steps/kinds.h"
#include "cuda/steps/spaces.h"

namespace ranvier::cuda {
namespace {

// With no more queries than this, a tile of them would be mostly empty.
constexpr int64_t kFewQueries = 4;

// One of the kernels, with how it divides the result among blocks.
struct AttentionKernel {
  const Function* function = nullptr;
  int64_t queries = 1;
  int64_t width = kernels::kAttentionWidth;
  int64_t threads = kernels::kAttentionThreads;
};

void enqueue_attention(Launch& launch, const AttentionKernel& kernel, const ir::Attention& op) {
  const runtime::Operand& q = launch.inputs[0];
  const runtime::Operand& k = launch.inputs[1];
  const runtime::Operand& v = launch.inputs[2];
  const runtime::Operand& result = launch.outputs[0];
  const bool is_masked = launch.inputs.size() == 4;
  const Extents mask_strides = is_masked ? Extents(launch.inputs[3].strides) : Extents::filled(q.rank(), 0);
  const IntSpan heads = leading(result.shape, 2);
  const kernels::AttentionArguments arguments{
      input_of(launch, 0),
      input_of(launch, 1),
      input_of(launch, 2),
      is_masked ? input_of(launch, 3) : kernels::Pointer{},
      output_of(launch),
      q.dim(-2),
      k.dim(-2),
      k.dim(-1),
      v.dim(-1),
      {q.stride(-2), k.stride(-2), v.stride(-2), mask_strides[q.rank() - 2], result.stride(-2)},
      mask_strides.back(),
      op.scale,
      op.zero_nan_rows,
      divisor_of(divide_up(q.dim(-2), kernel.queries)),
      divisor_of(divide_up(v.dim(-1), kernel.width)),
      space_of<5>(heads, {q.strides, k.strides, v.strides, mask_strides, result.strides})};
  const int64_t blocks = element_count(heads) * arguments.query_tiles.value * arguments.width_tiles.value;
  launch_kernel(launch, *kernel.function, grid_of(blocks, kernel.threads), arguments);
}

AttentionKernel kernel_for_many_queries(const StepSource& source, const std::string& types) {
  // Wider heads would not fit a thread's registers.
  constexpr int64_t kWidestHead = 128;
  const Dim depth = source.node.inputs[1]->dim(-1);
  const Dim width = source.node.inputs[2]->dim(-1);
  const auto fits = [](Dim size) {
    return size.is_constant() && size.constant() > 0 && size.constant() <= kWidestHead;
  };
  const bool has_tensor_cores = source.dtype() == DType::Float16 ||
                                (source.dtype() == DType::BFloat16 && source.workshop.hardware().architecture >= 80);
  if (!has_tensor_cores || !fits(depth) || !fits(width)) {
    return {&instantiate(source.workshop, "attention.cuh", "attend_tiles", "AttentionArguments", types,
                         kernels::kAttentionThreads),
            kernels::kTiledQueries};
  }
  const std::string arguments =
      fmt::format("{}, {}, {}", types, round_up(depth.constant(), 16), round_up(width.constant(), 16));
  return {&instantiate(source.workshop, "attention_tensor.cuh", "attend_on_tensor_cores", "AttentionArguments",
                       arguments, kernels::kAttentionThreads),
          kernels::kTensorQueries, kWidestHead};
}

std::optional<plan::Support> support_attention(const ir::Node& /*node*/) {
  using enum plan::Layout;
  return plan::Support{{Rows, Rows, Rows, Strided}, Rows};
}

std::unique_ptr<Step> compile_attention(const StepSource& source) {
  const DType mask = source.dtype(source.node.inputs.size() == 4 ? 3 : 0);
  const std::string types = fmt::format("{}, {}", type_name(source.dtype()), type_name(mask));
  const Range queries = source.node.inputs[0]->dim(-2).range();
  AttentionKernel few{.threads = kernels::kThreads};
  if (queries.low <= kFewQueries) {
    few.function = &instantiate(source.workshop, "attention.cuh", "attend_query", "AttentionArguments", types);
  }
  const AttentionKernel many = queries.high > kFewQueries ? kernel_for_many_queries(source, types) : AttentionKernel{};
  return make_step({"attention", [few, many, op = source.node.op.as<ir::Attention>()](Launch& launch) {
                      enqueue_attention(launch, launch.inputs[0].dim(-2) <= kFewQueries ? few : many, op);
                    }});
}

}  // namespace

const StepKind kAttentionStep{support_attention, compile_attention};

}  // namespace ranvier::cuda
