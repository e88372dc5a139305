// Copies, transposes, padding and iota.
#include "cuda/steps/copy.h"

#include <numeric>

#include "cuda/steps/generated.h"
#include "cuda/steps/kinds.h"
#include "cuda/steps/spaces.h"

namespace ranvier::cuda {
namespace {

constexpr int kFrom = 0;
constexpr int kTo = 1;

// The loops in the order in which the target lies in memory.
kernels::Space<2> copy_space(IntSpan shape, IntSpan from, IntSpan to) {
  Extents order = Extents::filled(shape.size(), 0);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](int64_t axis) { return std::abs(to[axis]); });
  const auto ordered = [&](IntSpan values) {
    Extents result;
    for (const int64_t axis : order) result.push_back(values[axis]);
    return result;
  };
  return space_of<2>(ordered(shape), {ordered(from), ordered(to)});
}

// The axis along which the source is adjacent, where the target is adjacent along another and both fill enough of a
// tile.
std::optional<int> transposed_axis(const kernels::Space<2>& space) {
  constexpr int64_t kLeastSide = 8;
  for (int axis = 1; axis < space.rank; ++axis) {
    if (space.axes[axis].strides[kFrom] == 1 && space.axes[0].strides[kFrom] > 1 &&
        std::min(space.axes[0].size.value, space.axes[axis].size.value) >= kLeastSide) {
      return axis;
    }
  }
  return std::nullopt;
}

void widen_units(kernels::CopyArguments& arguments, int alignment) {
  kernels::Space<2>& space = arguments.space;
  if (space.rank == 0 || space.axes[0].strides[kFrom] != 1 || space.axes[0].strides[kTo] != 1) return;
  int64_t multiples = space.axes[0].size.value;
  for (int i = 1; i < space.rank; ++i) multiples |= space.axes[i].strides[kFrom] | space.axes[i].strides[kTo];
  const int64_t factor = elements_per_unit(arguments.unit_bytes, alignment, multiples);
  arguments.unit_bytes *= factor;
  arguments.units /= factor;
  space.axes[0].size = divisor_of(space.axes[0].size.value / factor);
  for (int i = 1; i < space.rank; ++i) {
    for (auto& stride : space.axes[i].strides) stride /= factor;
  }
}

std::unique_ptr<Step> compile_iota(const StepSource& source) {
  const Function& iota = instantiate(source.workshop, "copy.cuh", "iota", "IotaArguments");
  return make_step({"iota", [&iota](Launch& launch) {
                      const int64_t count = launch.outputs[0].dim(0);
                      launch_kernel(launch, iota, threads_for(count), kernels::IotaArguments{output_of(launch), count});
                    }});
}

void enqueue_pad(Launch& launch, const Function& function, const ir::Pad& op) {
  const IntSpan from = launch.inputs[0].shape;
  const IntSpan to = launch.outputs[0].shape;
  kernels::PadArguments arguments{input_of(launch, 0), input_of(launch, 1), output_of(launch)};
  arguments.length = 1;
  const Extents strides = dense_strides(from);
  for (int64_t axis = std::ssize(to) - 1; axis >= 0; --axis) {
    const int64_t before = op.before[axis].is_constant() ? op.before[axis].constant() : launch.size(op.before[axis]);
    if (arguments.rank == 0 && before == 0 && from[axis] == to[axis]) {
      arguments.length *= to[axis];
      continue;
    }
    const int64_t begin = std::clamp<int64_t>(before, 0, to[axis]);
    const int64_t end = std::clamp<int64_t>(before + from[axis], begin, to[axis]);
    arguments.axes[arguments.rank++] = {divisor_of(to[axis]), strides[axis], before, begin, end};
  }
  const int64_t packs_per_run = divide_up(arguments.length, pack_width(launch.inputs[0].dtype));
  arguments.packs_per_run = divisor_of(packs_per_run);
  arguments.packs = element_count(to) / arguments.length * packs_per_run;
  launch_kernel(launch, function, threads_for(arguments.packs), arguments);
}

std::optional<plan::Support> support_pad(const ir::Node& node) {
  return size_of(node.output()->dtype()) <= sizeof(int64_t) ? support_any(node) : std::nullopt;
}

std::unique_ptr<Step> compile_pad(const StepSource& source) {
  constexpr std::array kModes{"Constant", "Reflect", "Edge", "Wrap"};
  const auto& op = source.node.op.as<ir::Pad>();
  const Function& pad =
      instantiate(source.workshop, "pad.cuh", "pad", "PadArguments",
                  fmt::format("{}, PadMode::{}", size_of(source.dtype()), kModes[static_cast<size_t>(op.mode)]));
  return make_step({"pad", [&pad, op](Launch& launch) { enqueue_pad(launch, pad, op); }});
}

}  // namespace

int64_t elements_per_unit(int64_t element_bytes, int alignment, int64_t multiples) {
  multiples |= std::max<int64_t>(std::min(alignment, kernels::kPackBytes) / element_bytes, 1);
  return multiples & -multiples;
}

Copier::Copier(const Workshop& workshop)
    : copy_(instantiate(workshop, "copy.cuh", "copy", "CopyArguments")),
      transpose_(instantiate(workshop, "copy.cuh", "transpose", "TransposeArguments")) {}

void Copier::operator()(Launch& launch, DType dtype, IntSpan shape, const Located& from, const Located& to) const {
  kernels::CopyArguments copy{pointer_to(from.address), pointer_to(to.address), static_cast<int64_t>(size_of(dtype)),
                              element_count(shape), copy_space(shape, from.strides, to.strides)};
  if (copy.units == 0) return;
  const std::optional<int> axis = transposed_axis(copy.space);
  if (!axis || copy.unit_bytes > sizeof(int64_t)) {
    widen_units(copy, std::min(from.alignment, to.alignment));
    return launch_kernel(launch, copy_, threads_for(copy.units), copy);
  }
  const auto rows = copy.space.axes[0];
  const auto columns = copy.space.axes[*axis];
  remove_axis(copy.space, *axis);
  remove_axis(copy.space, 0);
  const kernels::TransposeArguments transpose{copy.from,
                                              copy.to,
                                              copy.unit_bytes,
                                              rows.size.value,
                                              columns.size.value,
                                              {rows.strides[kFrom], rows.strides[kTo]},
                                              {columns.strides[kFrom], columns.strides[kTo]},
                                              divisor_of(divide_up(rows.size.value, kernels::kTransposeTile)),
                                              divisor_of(divide_up(columns.size.value, kernels::kTransposeTile)),
                                              copy.space};
  const int64_t matrices = copy.units / transpose.rows / transpose.columns;
  launch_kernel(launch, transpose_, grid_of(matrices * transpose.row_tiles.value * transpose.column_tiles.value),
                transpose);
}

std::unique_ptr<Step> make_copy_step(const Workshop& workshop) {
  return make_step({"copy", [copy = Copier(workshop)](Launch& launch) {
                      const runtime::Operand& to = launch.outputs[0];
                      copy(launch, to.dtype, to.shape, located(launch, launch.inputs[0]), located(launch, to));
                    }});
}

const StepKind kIotaStep{support_any, compile_iota};
const StepKind kPadStep{support_pad, compile_pad};

}  // namespace ranvier::cuda
