// Operations that pick elements by their values: TopK, NonZero and non-maximum suppression.
#include "cuda/steps/generated.h"
#include "cuda/steps/kinds.h"
#include "cuda/steps/spaces.h"

namespace ranvier::cuda {
namespace {

using kernels::i64;

// Positions are sorted as 32-bit numbers.
void require_sortable(int64_t length) {
  if (length > INT32_MAX) fail("a GPU sorts at most {} elements on one axis, and there are {}", INT32_MAX, length);
}

size_t entry_bytes(int64_t lists, int64_t sorted) {
  return sorted > kernels::kSharedEntries ? lists * sorted * kernels::kEntryBytes : 0;
}

// A line that is short, or not much longer than k, is sorted whole.
int64_t sorted_length(int64_t length, int64_t k) {
  constexpr int64_t kShort = 256;
  return power_of_two_above(length <= std::max(kShort, 2 * k) ? length : k);
}

std::unique_ptr<Step> compile_top_k(const StepSource& source) {
  const auto& op = source.node.op.as<ir::TopK>();
  const Function& top_k = instantiate(source.workshop, "top_k.cuh", "top_k", "TopKArguments",
                                      std::string(type_name(source.dtype())), kernels::kMostThreads);
  const auto scratch_bytes = [axis = op.axis](const Launch& launch) {
    const kernels::Lines lines = lines_of(launch.inputs[0].shape, axis);
    require_sortable(lines.length);
    return entry_bytes(lines.count, sorted_length(lines.length, launch.outputs[0].shape[axis]));
  };
  const auto enqueue = [&top_k, op](Launch& launch) {
    const kernels::Lines lines = lines_of(launch.inputs[0].shape, op.axis);
    const int64_t k = launch.outputs[0].shape[op.axis];
    const int64_t sorted = sorted_length(lines.length, k);
    const int64_t least = lines.length > sorted ? kernels::kThreads : kernels::kWarp;
    const int64_t wanted = std::max(sorted / 2, power_of_two_above(lines.length) / 8);
    launch_kernel(launch, top_k, grid_of(lines.count, std::clamp<int64_t>(wanted, least, kernels::kMostThreads)),
                  kernels::TopKArguments{input_of(launch, 0), output_of(launch, 0), output_of(launch, 1),
                                         launch.scratch(), k, sorted, op.largest, lines});
  };
  return make_step({"top_k", enqueue, scratch_bytes});
}

// Sums the counts of the parts of a result, and waits for the total to make room for it.
class Tally {
 public:
  explicit Tally(const Workshop& workshop)
      : function_(instantiate(workshop, "non_zero.cuh", "sum_offsets", "OffsetArguments")) {}

  static size_t bytes(int64_t parts) { return (parts + 1) * sizeof(i64); }

  // Null where the result is empty.
  i64* operator()(Launch& launch, i64* counts, int64_t parts, int64_t columns) const {
    int64_t shape[] = {0, columns};
    if (parts > 0) {
      launch_kernel(launch, function_, grid_of(1), kernels::OffsetArguments{counts, parts});
      launch.read(&shape[0], reinterpret_cast<const std::byte*>(counts + parts), sizeof(i64));
    }
    std::byte* result = launch.resize_output(0, shape);
    return element_count(shape) > 0 ? reinterpret_cast<i64*>(result) : nullptr;
  }

 private:
  const Function& function_;
};

std::unique_ptr<Step> compile_non_zero(const StepSource& source) {
  constexpr int64_t kMostBlocks = 2048;
  const Function& count = instantiate(source.workshop, "non_zero.cuh", "count_true", "NonZeroArguments");
  const Function& write = instantiate(source.workshop, "non_zero.cuh", "write_true", "NonZeroArguments");
  const auto enqueue = [&count, &write, tally = Tally(source.workshop)](Launch& launch) {
    const runtime::Operand& x = launch.inputs[0];
    kernels::NonZeroArguments arguments{input_of(launch, 0), nullptr, reinterpret_cast<i64*>(launch.scratch()),
                                        element_count(x.shape)};
    arguments.share = round_up(arguments.count / kMostBlocks + 1, kernels::kThreads);
    arguments.rank = x.rank();
    std::ranges::transform(x.shape, arguments.sizes, divisor_of);
    const int64_t blocks = divide_up(arguments.count, arguments.share);
    launch_kernel(launch, count, grid_of(blocks), arguments);
    arguments.result = tally(launch, arguments.offsets, blocks, x.rank());
    if (arguments.result != nullptr) launch_kernel(launch, write, grid_of(blocks), arguments);
  };
  return make_step({"non_zero", enqueue, [](const Launch& /*launch*/) { return Tally::bytes(kMostBlocks); }});
}

struct SuppressionScratch : ScratchLayout {
  explicit SuppressionScratch(const runtime::Operand& scores)
      : count(scores.dim(2)), lists(count > 0 ? scores.dim(0) * scores.dim(1) : 0) {
    require_sortable(count);
  }

  int64_t count;
  int64_t lists;
  int64_t sorted = power_of_two_above(count);
  size_t offsets = add(Tally::bytes(lists));
  size_t entries = add(entry_bytes(lists, sorted));
  size_t kept = add(lists * count * sizeof(unsigned));
};

std::string describe_threshold(const FaultDetails& details) {
  return fmt::format("the overlap threshold is {}, but must be from 0 to 1",
                     std::bit_cast<float>(static_cast<uint32_t>(details[0])));
}

std::unique_ptr<Step> compile_suppress(const StepSource& source) {
  const Function& suppress = instantiate(source.workshop, "suppress.cuh", "suppress", "SuppressArguments");
  const Function& write = instantiate(source.workshop, "suppress.cuh", "write_kept", "SuppressArguments");
  const auto enqueue = [&suppress, &write, tally = Tally(source.workshop),
                        op = source.node.op.as<ir::SuppressBoxes>()](Launch& launch) {
    const SuppressionScratch scratch(launch.inputs[1]);
    kernels::SuppressArguments arguments{input_of(launch, 0),
                                         input_of(launch, 1),
                                         input_of(launch, 2),
                                         input_of(launch, 3),
                                         op.has_score_threshold ? input_of(launch, 4) : kernels::Pointer{},
                                         fault_of(launch),
                                         nullptr,
                                         reinterpret_cast<i64*>(launch.scratch() + scratch.offsets),
                                         launch.scratch() + scratch.entries,
                                         reinterpret_cast<unsigned*>(launch.scratch() + scratch.kept),
                                         scratch.count,
                                         scratch.sorted,
                                         op.centered,
                                         divisor_of(launch.inputs[1].dim(1))};
    const Grid grid = grid_of(scratch.lists, std::clamp<int64_t>(scratch.sorted, kernels::kWarp, kernels::kThreads));
    launch_kernel(launch, suppress, grid, arguments);
    arguments.result = tally(launch, arguments.offsets, scratch.lists, 3);
    if (arguments.result != nullptr) launch_kernel(launch, write, grid, arguments);
  };
  const auto scratch_bytes = [](const Launch& launch) { return SuppressionScratch(launch.inputs[1]).bytes(); };
  return make_step({"suppress_boxes", enqueue, scratch_bytes, describe_threshold});
}

}  // namespace

const StepKind kTopKStep{support_any, compile_top_k};
const StepKind kNonZeroStep{support_any, compile_non_zero};
const StepKind kSuppressStep{support_any, compile_suppress};

}  // namespace ranvier::cuda
