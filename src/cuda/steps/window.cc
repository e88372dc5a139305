#include "cuda/steps/window.h"

#include <fmt/format.h>

#include "cuda/steps/kinds.h"
#include "cuda/steps/spaces.h"

namespace ranvier::cuda {
namespace {

std::optional<plan::Support> support_pool(const ir::Node& node) {
  return node.inputs[0]->rank() - 2 <= kernels::kMostImageAxes ? support_any(node) : std::nullopt;
}

std::unique_ptr<Step> compile_pool(const StepSource& source) {
  constexpr std::array kPoolings{"Max", "ArgMax", "Sum", "Mean", "MeanPadded"};
  const auto& op = source.node.op.as<ir::Pool>();
  const ChannelKernels pool(
      source.workshop, *source.node.inputs[0], "pool", "PoolArguments",
      fmt::format("Pooling::{}, {}", kPoolings[static_cast<size_t>(op.pooling)], window_sizes(op.kernel)));
  return make_step(
      {"pool", [pool, op](Launch& launch) {
         const int64_t width = pool.width(launch);
         const kernels::PoolArguments arguments{window_of(launch, op.window, op.kernel, width), output_of(launch)};
         launch_kernel(launch, pool.function(width), threads_for(arguments.window.packs), arguments);
       }});
}

}  // namespace

kernels::Window window_of(const Launch& launch, const ir::Window& window, IntSpan kernel, int64_t width) {
  const runtime::Operand& x = launch.inputs[0];
  const runtime::Operand& result = launch.outputs[0];
  const auto size = [&](Dim dim) { return dim.is_constant() ? dim.constant() : launch.size(dim); };
  kernels::Window arguments{input_of(launch, 0), element_count(result.shape) / width,
                            divisor_of(result.dim(-1) / width), x.dim(-1),
                            element_count(x.shape.subspan(1, kernel.size()))};
  for (size_t i = 0; i < kernel.size(); ++i) {
    arguments.axes[i] = {
        divisor_of(result.shape[1 + i]), x.shape[1 + i],       kernel[i], window.strides[i], window.dilations[i],
        size(window.before[i]),          size(window.after[i])};
  }
  return arguments;
}

std::string unknown_window_sizes(size_t axes) { return fmt::format("{}", fmt::join(Ints(axes, 0), ", ")); }

std::string window_sizes(IntSpan kernel) {
  // The innermost axes unroll, as far as this many taps.
  constexpr int64_t kMostTaps = 9;
  Ints sizes(kernel.size(), 0);
  for (int64_t axis = std::ssize(kernel) - 1, taps = 1; axis >= 0 && kernel[axis] <= kMostTaps / taps; --axis) {
    sizes[axis] = kernel[axis];
    taps *= std::max<int64_t>(kernel[axis], 1);
  }
  return fmt::format("{}", fmt::join(sizes, ", "));
}

ChannelKernels::ChannelKernels(const Workshop& workshop, const ir::Value& x, std::string_view name,
                               std::string_view arguments, const std::string& others) {
  const auto of_width = [&](int64_t width) {
    return &instantiate(workshop, "window.cuh", name, arguments,
                        fmt::format("{}, {}, {}", type_name(x.dtype()), width, others));
  };
  const int64_t width = pack_width(x.dtype());
  single_ = of_width(1);
  if (!x.dim(-1).is_constant() || x.dim(-1).constant() % width == 0) packed_ = of_width(width);
}

int64_t ChannelKernels::width(const Launch& launch) const {
  const runtime::Operand& x = launch.inputs[0];
  const int64_t width = pack_width(x.dtype);
  return x.dim(-1) % width == 0 && launch.alignment(x) >= width * size_of(x.dtype) ? width : 1;
}

const StepKind kPoolStep{support_pool, compile_pool};

}  // namespace ranvier::cuda
