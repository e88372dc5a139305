// Reductions, running reductions, softmax and normalisation.
#include "cuda/steps/generated.h"
#include "cuda/steps/kinds.h"
#include "cuda/steps/spaces.h"

namespace ranvier::cuda {
namespace {

using kernels::kMostThreads;
using kernels::kThreads;
using kernels::kWarp;

std::string_view combination_of(ir::Reduction reduction) {
  constexpr std::array kNames{"Sum", "Sum", "Product", "Min", "Max"};
  return kNames[static_cast<size_t>(reduction)];
}

kernels::Runs<1> runs_of(IntSpan shape, IntSpan strides, int64_t width) {
  kernels::Runs<1> runs{.length = 1, .starts = space_of<1>(shape, {strides})};
  if (runs.starts.rank > 0) {
    runs.length = runs.starts.axes[0].size.value;
    runs.steps[0] = runs.starts.axes[0].strides[0];
    remove_axis(runs.starts, 0);
  }
  runs.packs_per_run = divisor_of(divide_up(runs.length, width));
  runs.packs = element_count(shape) / runs.length * runs.packs_per_run.value;
  return runs;
}

class Reduction {
 public:
  Reduction(const StepSource& source, Ints axes, const std::string& reducer)
      : function_(instantiate(source.workshop, "reduce.cuh", "reduce", "ReduceArguments", reducer)),
        axes_(std::move(axes)),
        busy_threads_(busy_threads(source.workshop)) {}

  size_t scratch_bytes(const Launch& launch) const {
    const kernels::ReduceArguments arguments = divided(launch.inputs[0]);
    return arguments.splits > 1 ? arguments.outputs * arguments.splits * kernels::kPartialBytes : 0;
  }

  void enqueue(Launch& launch) const {
    kernels::ReduceArguments arguments = divided(launch.inputs[0]);
    arguments.x = input_of(launch, 0);
    arguments.result = output_of(launch);
    arguments.partials = arguments.splits > 1 ? launch.scratch() : nullptr;
    launch_kernel(launch, function_, grid_of(blocks_of(arguments), kThreads, arguments.splits), arguments);
    if (arguments.splits == 1) return;
    arguments.joins_splits = arguments.lanes_are_adjacent = 1;
    arguments.lane_bits = std::countr_zero<uint64_t>(std::min<int64_t>(power_of_two_above(arguments.splits), kThreads));
    launch_kernel(launch, function_, grid_of(blocks_of(arguments)), arguments);
  }

 private:
  static int64_t blocks_of(const kernels::ReduceArguments& arguments) {
    return divide_up(arguments.outputs, kThreads >> arguments.lane_bits);
  }

  // All but the addresses.
  kernels::ReduceArguments divided(const runtime::Operand& x) const {
    Extents kept = x.shape;
    Extents reduced = Extents::filled(x.rank(), 1);
    for (const int64_t axis : axes_) std::swap(kept[axis], reduced[axis]);
    kernels::ReduceArguments arguments{.outputs = element_count(kept),
                                       .count = element_count(reduced),
                                       .kept = space_of<1>(kept, {x.strides}),
                                       .reduced = runs_of(reduced, x.strides, pack_width(x.dtype))};
    const int64_t packs = arguments.reduced.packs;
    const auto& innermost = arguments.kept.axes[0];
    arguments.lanes_are_adjacent =
        arguments.kept.rank == 0 || std::abs(arguments.reduced.steps[0]) < std::abs(innermost.strides[0]);

    // Adjacent threads read adjacent elements. Beyond that, an output gets more threads while the GPU has idle ones,
    // or while one thread's sum would be so long as to lose accuracy.
    constexpr int64_t kLongestSum = 256;
    const int64_t wanted =
        std::max(std::min(busy_threads_ / std::max<int64_t>(arguments.outputs, 1), packs), packs / kLongestSum);
    const int64_t side_by_side = std::min<int64_t>(kWarp, power_of_two_above(innermost.size.value));
    const int64_t most = arguments.lanes_are_adjacent ? kThreads : kThreads / side_by_side;
    const int64_t least = arguments.lanes_are_adjacent ? std::min<int64_t>(packs, kWarp) : 1;
    const int64_t lanes = std::min(power_of_two_above(std::max(wanted, least)), most);
    arguments.lane_bits = std::countr_zero<uint64_t>(lanes);
    // A second launch takes as long as this many packs.
    constexpr int64_t kWorthSplitting = 16;
    constexpr int64_t kMostSplits = 4096;
    const int64_t splits = std::clamp<int64_t>(std::min(wanted, packs / 4) / lanes, 1, kMostSplits);
    arguments.splits = packs > lanes * kWorthSplitting ? splits : 1;
    return arguments;
  }

  const Function& function_;
  Ints axes_;
  int64_t busy_threads_;
};

std::unique_ptr<Step> reduction_step(const StepSource& source, const Ints& axes, const std::string& reducer) {
  const Reduction reduction(source, axes, reducer);
  return make_step({name_of(source.node.op.kind()), [reduction](Launch& launch) { reduction.enqueue(launch); },
                    [reduction](const Launch& launch) { return reduction.scratch_bytes(launch); }});
}

std::optional<plan::Support> support_strided(const ir::Node& /*node*/) {
  return plan::Support{{plan::Layout::Strided}};
}

std::unique_ptr<Step> compile_reduce(const StepSource& source) {
  const auto& op = source.node.op.as<ir::Reduce>();
  return reduction_step(source, op.axes,
                        fmt::format("Reducer<{}, {}, {}>", type_name(source.dtype()), combination_of(op.reduction),
                                    op.reduction == ir::Reduction::Mean));
}

std::unique_ptr<Step> compile_arg_reduce(const StepSource& source) {
  const auto& op = source.node.op.as<ir::ArgReduce>();
  return reduction_step(source, {op.axis},
                        fmt::format("ArgReducer<{}, {}, {}>", type_name(source.dtype()), op.largest, op.last));
}

std::unique_ptr<Step> compile_cumulate(const StepSource& source) {
  const auto& op = source.node.op.as<ir::Cumulate>();
  const Function& cumulate =
      instantiate(source.workshop, "reduce.cuh", "cumulate", "CumulateArguments",
                  fmt::format("{}, {}", type_name(source.dtype()), combination_of(op.reduction)), kMostThreads);
  const auto enqueue = [&cumulate, op, busy = busy_threads(source.workshop)](Launch& launch) {
    const kernels::Lines lines = lines_of(launch.inputs[0].shape, op.axis);
    // A thread for each line reads adjacent elements only where the lines lie side by side.
    const bool block_per_line = lines.length > kWarp && (lines.step.value < kWarp || lines.count * kWarp < busy);
    const int64_t threads = std::min<int64_t>(round_up(divide_up(lines.length, 4), kWarp), kMostThreads);
    launch_kernel(launch, cumulate, block_per_line ? grid_of(lines.count, threads) : threads_for(lines.count),
                  kernels::CumulateArguments{input_of(launch, 0), output_of(launch), op.exclusive, op.reverse,
                                             block_per_line, lines});
  };
  return make_step({"cumulate", enqueue});
}

// Softmax or normalisation, of which `flag` is the second template argument.
std::unique_ptr<Step> row_step(const StepSource& source, int64_t axis, bool flag, double epsilon) {
  const std::string_view name = name_of(source.node.op.kind());
  const Function& function = instantiate(source.workshop, "rows.cuh", name, "RowArguments",
                                         fmt::format("{}, {}", type_name(source.dtype()), flag), kMostThreads);
  const auto enqueue = [&function, axis, epsilon, busy = busy_threads(source.workshop)](Launch& launch) {
    kernels::RowArguments arguments{input_of(launch, 0), output_of(launch)};
    if (launch.inputs.size() == 3) {
      arguments.gain = input_of(launch, 1);
      arguments.bias = input_of(launch, 2);
    }
    arguments.epsilon = epsilon;
    const kernels::Lines& lines = arguments.lines = lines_of(launch.inputs[0].shape, axis);
    // A line gets the threads to hold it in their registers and to read it in whole sectors, and more while the GPU
    // has idle ones. Lines that lie side by side are read best by a thread each.
    const int64_t packs = divide_up(lines.length, pack_width(launch.inputs[0].dtype));
    const int64_t least = lines.step.value < kWarp ? std::max<int64_t>(divide_up(packs, kernels::kHeldPacks), 8) : 1;
    const int64_t wanted = std::min(std::max<int64_t>(least, busy / 2 / lines.count), packs);
    const int64_t lanes = std::min<int64_t>(power_of_two_above(wanted), kMostThreads);
    arguments.lane_bits = std::countr_zero<uint64_t>(lanes);
    const int64_t threads = std::max<int64_t>(lanes, kThreads / 2);
    launch_kernel(launch, function, grid_of(divide_up(lines.count, threads / lanes), threads), arguments);
  };
  return make_step({name, enqueue});
}

std::unique_ptr<Step> compile_softmax(const StepSource& source) {
  const auto& op = source.node.op.as<ir::Softmax>();
  return row_step(source, op.axis, op.log, 0);
}

std::unique_ptr<Step> compile_normalize(const StepSource& source) {
  const auto& op = source.node.op.as<ir::Normalize>();
  return row_step(source, source.node.output()->rank() - 1, op.center, op.epsilon);
}

}  // namespace

const StepKind kReduceStep{support_strided, compile_reduce};
const StepKind kArgReduceStep{support_strided, compile_arg_reduce};
const StepKind kCumulateStep{support_any, compile_cumulate};
const StepKind kSoftmaxStep{support_any, compile_softmax};
const StepKind kNormalizeStep{support_any, compile_normalize};

}  // namespace ranvier::cuda
