#include "cpu/steps/conv.h"

namespace ranvier::cpu {
namespace {

using plan::Layout;

bool is_depthwise(const ir::Node& node) {
  const FilterShape filters(node);
  return filters.channels == 1 && filters.count == node.op.as<ir::Conv>().groups;
}

std::optional<plan::Support> support(const ir::Node& node) {
  const ir::Value& weights = *node.inputs[1];
  const bool fixed = std::all_of(weights.shape().begin(), weights.shape().end(),
                                 [](Dim size) { return size.is_constant() && size.constant() > 0; });
  if (!is_all_float32(node) || !fixed || weights.rank() < 3 || weights.rank() > kSpatialAxes + 2) return std::nullopt;
  const Layout x = is_depthwise(node) ? Layout::Rows : Layout::Strided;
  return plan::Support{{x, weights.is_constant ? Layout::Packed : Layout::Dense}, Layout::Rows, fused_activations()};
}

std::unique_ptr<runtime::Kernel> compile(const StepSource& source) {
  return is_depthwise(source.node) ? compile_depthwise_conv(source) : compile_direct_conv(source);
}

}  // namespace

FilterShape::FilterShape(const ir::Node& convolution) {
  const ir::Value& weights = *convolution.inputs[1];
  count = weights.dim(0).constant();
  channels = weights.dim(1).constant();
  for (int axis = 2; axis < weights.rank(); ++axis) kernel.push_back(weights.dim(axis).constant());
  taps = element_count(kernel);
}

const StepKind kConvStep{support, compile};

}  // namespace ranvier::cpu
