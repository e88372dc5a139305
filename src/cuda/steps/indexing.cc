// Gathers and scatters, all five of which are one kind of addressing.
#include "cuda/steps/copy.h"
#include "cuda/steps/generated.h"
#include "cuda/steps/kinds.h"
#include "cuda/steps/spaces.h"

namespace ranvier::cuda {
namespace {

using kernels::IndexArguments;
using runtime::Operand;

// The loops over the dense tensor, with their strides in the table and in the indices.
struct IndexLoops {
  void add(int64_t size, int64_t table_stride, int64_t index_stride) {
    shape.push_back(size);
    in_table.push_back(table_stride);
    in_indices.push_back(index_stride);
  }

  Extents shape;
  Extents in_table;
  Extents in_indices;
};

IndexArguments addressing_of(Launch& launch, const ir::Op& op, const Operand& table, const Operand& dense) {
  const Operand& indices = launch.inputs[1];
  IndexArguments arguments{pointer_to(launch.address(table)), input_of(launch, 1), pointer_to(launch.address(dense)),
                           fault_of(launch), static_cast<int64_t>(size_of(table.dtype))};
  arguments.units = element_count(dense.shape);
  arguments.index_bytes = static_cast<int64_t>(size_of(indices.dtype));
  IndexLoops loops;
  const auto index_axis = [&](int64_t axis) {
    arguments.indexed[arguments.depth++] = {table.shape[axis], table.strides[axis]};
  };
  const auto keep_axes = [&](int64_t begin, int64_t end) {
    for (int64_t axis = begin; axis < end; ++axis) loops.add(table.shape[axis], table.strides[axis], 0);
  };
  if (const auto* gather = op.get_if<ir::Gather>()) {
    keep_axes(0, gather->axis);
    for (int axis = 0; axis < indices.rank(); ++axis) loops.add(indices.shape[axis], 0, indices.strides[axis]);
    index_axis(gather->axis);
    keep_axes(gather->axis + 1, table.rank());
  } else if (op.is<ir::GatherNd>() || op.is<ir::ScatterNd>()) {
    const int64_t batch_axes = op.is<ir::GatherNd>() ? op.as<ir::GatherNd>().batch_axes : 0;
    for (int axis = 0; axis + 1 < indices.rank(); ++axis) {
      loops.add(indices.shape[axis], axis < batch_axes ? table.strides[axis] : 0, indices.strides[axis]);
    }
    for (int64_t i = 0; i < indices.dim(-1); ++i) index_axis(batch_axes + i);
    arguments.index_step = indices.stride(-1);
    keep_axes(batch_axes + arguments.depth, table.rank());
  } else {
    const int64_t along =
        op.is<ir::GatherElements>() ? op.as<ir::GatherElements>().axis : op.as<ir::ScatterElements>().axis;
    for (int axis = 0; axis < indices.rank(); ++axis) {
      loops.add(indices.shape[axis], axis == along ? 0 : table.strides[axis], indices.strides[axis]);
    }
    index_axis(along);
  }
  arguments.space = space_of<2>(loops.shape, {loops.in_table, loops.in_indices});
  return arguments;
}

// Whole rows move in the widest units that they allow.
void widen_rows(IndexArguments& arguments, int alignment) {
  kernels::Space<2>& space = arguments.space;
  if (space.rank == 0 || space.axes[0].strides[0] != 1 || space.axes[0].strides[1] != 0) return;
  const auto for_each_stride = [&](auto visit) {
    for (int i = 1; i < space.rank; ++i) visit(space.axes[i].strides[0]);
    for (int i = 0; i < arguments.depth; ++i) visit(arguments.indexed[i].stride);
  };
  int64_t multiples = space.axes[0].size.value;
  for_each_stride([&](int64_t stride) { multiples |= stride; });
  const int64_t factor = elements_per_unit(arguments.unit_bytes, alignment, multiples);
  for_each_stride([&](kernels::i64& stride) { stride /= factor; });
  space.axes[0].size = divisor_of(space.axes[0].size.value / factor);
  arguments.unit_bytes *= factor;
  arguments.units /= factor;
}

std::string describe_index(const FaultDetails& details) {
  return fmt::format("index {} is out of range for an axis of size {}", details[0], details[1]);
}

std::optional<plan::Support> support_gather(const ir::Node& node) {
  // An element that a bad index leaves unwritten must not be taken for a string.
  if (node.output()->dtype() == DType::String) return std::nullopt;
  return plan::Support{{plan::Layout::Strided, plan::Layout::Strided}};
}

std::unique_ptr<Step> compile_gather(const StepSource& source) {
  const Function& gather = instantiate(source.workshop, "indexing.cuh", "gather", "IndexArguments");
  const auto enqueue = [&gather, op = source.node.op](Launch& launch) {
    IndexArguments arguments = addressing_of(launch, op, launch.inputs[0], launch.outputs[0]);
    widen_rows(arguments, std::min(launch.alignment(launch.inputs[0]), launch.alignment(launch.outputs[0])));
    launch_kernel(launch, gather, threads_for(arguments.units), arguments);
  };
  return make_step({name_of(source.node.op.kind()), enqueue, nullptr, describe_index});
}

ir::Combine combine_of(const ir::Op& op) {
  return op.is<ir::ScatterNd>() ? op.as<ir::ScatterNd>().combine : op.as<ir::ScatterElements>().combine;
}

const Function& scatter_function(const StepSource& source) {
  constexpr std::array kOfNumbers{"", "Sum", "Product", "Min", "Max"};
  constexpr std::array kOfBools{"", "Max", "Min", "Min", "Max"};
  const ir::Combine combine = combine_of(source.node.op);
  if (combine == ir::Combine::Replace) return instantiate(source.workshop, "indexing.cuh", "scatter", "IndexArguments");
  const char* name = (source.dtype() == DType::Bool ? kOfBools : kOfNumbers)[static_cast<size_t>(combine)];
  return instantiate(source.workshop, "indexing.cuh", "scatter_combining", "IndexArguments",
                     fmt::format("{}, {}", type_name(source.dtype()), name));
}

std::unique_ptr<Step> compile_scatter(const StepSource& source) {
  const auto enqueue = [&scatter = scatter_function(source), copy = Copier(source.workshop),
                        op = source.node.op](Launch& launch) {
    const Operand& result = launch.outputs[0];
    const Located from = located(launch, launch.inputs[0]);
    const Located to = located(launch, result);
    // A carried tensor may be updated in place.
    if (from.address.base != to.address.base || from.address.moved != to.address.moved) {
      copy(launch, result.dtype, result.shape, from, to);
    }
    IndexArguments arguments = addressing_of(launch, op, result, launch.inputs[2]);
    if (combine_of(op) == ir::Combine::Replace) {
      widen_rows(arguments, std::min(to.alignment, launch.alignment(launch.inputs[2])));
    }
    launch_kernel(launch, scatter, threads_for(arguments.units), arguments);
  };
  return make_step({name_of(source.node.op.kind()), enqueue, nullptr, describe_index});
}

}  // namespace

const StepKind kGatherStep{support_gather, compile_gather};
const StepKind kScatterStep{support_gather, compile_scatter};

}  // namespace ranvier::cuda
