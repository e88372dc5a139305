// Resizing and grid sampling.
#include "reference/resample.h"
#include "cuda/steps/generated.h"
#include "cuda/steps/kinds.h"
#include "cuda/steps/spaces.h"

namespace ranvier::cuda {
namespace {

using ir::Interpolation;

template <class Theirs, class Ours>
constexpr Theirs as(Ours value) {
  return static_cast<Theirs>(value);
}
static_assert(as<kernels::Interpolation>(Interpolation::Cubic) == kernels::Interpolation::Cubic);
static_assert(as<kernels::Coordinates>(ir::Coordinates::TfCropAndResize) == kernels::Coordinates::TfCropAndResize);
static_assert(as<kernels::NearestRule>(ir::NearestRule::Ceil) == kernels::NearestRule::Ceil);
static_assert(as<kernels::Border>(ir::Border::Reflect) == kernels::Border::Reflect);

// Integers are rounded, and only float64 rounds their halves as the CPU does.
DType weight_type_of(DType dtype) {
  return is_float(dtype) && dtype != DType::Float64 ? DType::Float32 : DType::Float64;
}

// The axes with their tables, which lie in `scratch` where that is given.
struct ResizeTables : ScratchLayout {
  ResizeTables(const Launch& launch, const ir::Resize& op, std::byte* scratch) {
    const IntSpan shape = launch.inputs[0].shape;
    for (size_t i = 0; i < op.axes.size(); ++i) {
      const int64_t axis = op.axes[i];
      const int64_t size = launch.outputs[0].shape[axis];
      const int64_t after_previous = i == 0 ? 0 : op.axes[i - 1] + 1;
      const int64_t most_taps = reference::AxisSampler::max_taps(op, shape[axis]);
      if (shape[axis] > INT32_MAX) fail("a GPU resizes axes of at most {} elements, not {}", INT32_MAX, shape[axis]);
      const size_t taps = add(size * sizeof(kernels::Taps));
      const size_t weights = add(size * most_taps * size_of(weight_type_of(launch.inputs[0].dtype)));
      axes[i] = {divisor_of(size), shape[axis], element_count(shape.subspan(axis + 1)),
                 divisor_of(element_count(shape.subspan(after_previous, axis - after_previous))), most_taps};
      if (scratch == nullptr) continue;
      axes[i].taps = reinterpret_cast<kernels::Taps*>(scratch + taps);
      axes[i].weights = scratch + weights;
      longest = std::max(longest, size);
    }
  }

  kernels::ResizeAxis axes[kernels::kMostImageAxes] = {};
  int64_t longest = 0;
};

void enqueue_resize(Launch& launch, const Function& find_taps, const Function& resize, const ir::Resize& op) {
  const runtime::Operand& result = launch.outputs[0];
  const ResizeTables tables(launch, op, launch.scratch());
  kernels::ResizeTapsArguments taps{input_of(launch, 1),
                                    input_of(launch, 2),
                                    fault_of(launch),
                                    as<kernels::Interpolation>(op.interpolation),
                                    as<kernels::Coordinates>(op.coordinates),
                                    as<kernels::NearestRule>(op.nearest),
                                    op.cubic_coefficient,
                                    op.exclude_outside,
                                    op.antialias,
                                    static_cast<int64_t>(size_of(weight_type_of(result.dtype)))};
  std::ranges::copy(tables.axes, taps.axes);
  launch_kernel(launch, find_taps,
                grid_of(divide_up(tables.longest, kernels::kThreads), kernels::kThreads, std::ssize(op.axes)), taps);

  const int64_t length = element_count(result.shape.subspan(op.axes.back() + 1));
  const int64_t packs_per_run = divide_up(length, pack_width(result.dtype));
  const int64_t packs = element_count(result.shape) / length * packs_per_run;
  kernels::ResizeArguments arguments{input_of(launch, 0),      output_of(launch), op.outside_value, packs, length,
                                     divisor_of(packs_per_run)};
  std::ranges::copy(tables.axes, arguments.axes);
  launch_kernel(launch, resize, threads_for(packs), arguments);
}

std::string describe_scale(const FaultDetails& details) {
  return fmt::format("cannot resize by a scale of {}", std::bit_cast<float>(static_cast<uint32_t>(details[0])));
}

std::optional<plan::Support> support_resize(const ir::Node& node) {
  return node.op.as<ir::Resize>().axes.size() <= kernels::kMostImageAxes ? support_numbers(node) : std::nullopt;
}

std::unique_ptr<Step> compile_resize(const StepSource& source) {
  const auto& op = source.node.op.as<ir::Resize>();
  if (op.axes.empty()) return make_copy_step(source.workshop);
  const Function& find_taps =
      instantiate(source.workshop, "resize_taps.cuh", "find_resize_taps", "ResizeTapsArguments");
  const Function& resize =
      instantiate(source.workshop, "resample.cuh", "resize", "ResizeArguments",
                  fmt::format("{}, {}, {}, {}", type_name(source.dtype()), type_name(weight_type_of(source.dtype())),
                              op.axes.size(), op.interpolation == Interpolation::Nearest));
  return make_step({"resize",
                    [&find_taps, &resize, op](Launch& launch) { enqueue_resize(launch, find_taps, resize, op); },
                    [op](const Launch& launch) { return ResizeTables(launch, op, nullptr).bytes(); }, describe_scale});
}

std::optional<plan::Support> support_grid_sample(const ir::Node& node) {
  return node.inputs[0]->rank() - 2 <= kernels::kMostImageAxes ? support_any(node) : std::nullopt;
}

std::unique_ptr<Step> compile_grid_sample(const StepSource& source) {
  constexpr std::array kTaps{1, 2, 4};
  const auto& op = source.node.op.as<ir::GridSample>();
  const auto fits_float = [](DType dtype) { return bits_of(dtype) <= (is_float(dtype) ? 32 : 16); };
  const DType wide = fits_float(source.dtype(0)) && fits_float(source.dtype(1)) ? DType::Float32 : DType::Float64;
  const Function& sample = instantiate(
      source.workshop, "resample.cuh", "sample_grid", "GridSampleArguments",
      fmt::format("{}, {}, {}, {}, {}", type_name(source.dtype(0)), type_name(source.dtype(1)), type_name(wide),
                  source.node.inputs[0]->rank() - 2, kTaps[static_cast<size_t>(op.interpolation)]));
  const auto enqueue = [&sample, op](Launch& launch) {
    const runtime::Operand& x = launch.inputs[0];
    const IntSpan points = leading(launch.outputs[0].shape, 1);
    const int64_t packs_per_point = divide_up(x.dim(-1), pack_width(x.dtype));
    kernels::GridSampleArguments arguments{input_of(launch, 0),
                                           input_of(launch, 1),
                                           output_of(launch),
                                           element_count(points) * packs_per_point,
                                           x.dim(-1),
                                           divisor_of(packs_per_point),
                                           divisor_of(element_count(points.subspan(1))),
                                           as<kernels::Border>(op.border),
                                           op.align_corners};
    std::ranges::copy(leading(x.shape, 1).subspan(1), arguments.sizes);
    launch_kernel(launch, sample, threads_for(arguments.packs), arguments);
  };
  return make_step({"grid_sample", enqueue});
}

}  // namespace

const StepKind kResizeStep{support_resize, compile_resize};
const StepKind kGridSampleStep{support_grid_sample, compile_grid_sample};

}  // namespace ranvier::cuda
