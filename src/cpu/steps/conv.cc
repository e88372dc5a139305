#include "cpu/steps/conv.h"

#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/product.h"

namespace ranvier::cpu {
namespace {

using plan::Layout;

bool is_depthwise(const ir::Node& node) {
  const FilterShape filters(node);
  return filters.channels == 1 && filters.count == node.op.as<ir::Conv>().groups;
}

// As products, groups that are narrower than a vector would leave lanes idle.
bool has_groups_in_lanes(const ir::Node& node) {
  const FilterShape filters(node);
  const int64_t groups = node.op.as<ir::Conv>().groups;
  const int lanes = machine_tiles().lanes;
  return is_depthwise(node) || (groups > 1 && filters.count == groups * filters.channels && filters.channels < lanes &&
                                lanes % filters.channels == 0);
}

// The methods for 3 x 3 filters are named by the side of the patch of outputs that they make at once.
constexpr int kDirect = 1;

// About how long one core takes over images of this size.
int64_t cycles_by(int side, const FilterShape& filters, int64_t images, int64_t height, int64_t width) {
  const int64_t points = (side + 2) * (side + 2);
  const int64_t patches = images * divide_up(height, side) * divide_up(width, side);
  const Panels panels(points * filters.channels, filters.count);
  // A core reads about a float a cycle from memory. That overlaps the arithmetic only in part.
  const int64_t reading = panels.size();
  const int64_t arithmetic = product_cycles(patches, panels);
  const int64_t product = std::max(reading, arithmetic) + std::min(reading, arithmetic) / 2;
  if (side == kDirect) return product;
  // Transforming takes some five cycles for each vector at each point, and starting a point's product a hundred.
  const int64_t vectors =
      divide_up(filters.channels, panels.tiles->lanes) + divide_up(filters.count, panels.tiles->lanes);
  return product + points * (patches * vectors * 5 + 100);
}

bool suits_winograd(const ir::Node& node) {
  // With fewer channels the transforms outweigh what is saved.
  constexpr int64_t kLeastChannels = 12;
  const auto& conv = node.op.as<ir::Conv>();
  const FilterShape filters(node);
  return node.inputs[1]->is_constant && conv.groups == 1 && filters.kernel == Ints{3, 3} &&
         conv.window.strides == Ints{1, 1} && conv.window.dilations == Ints{1, 1} && filters.channels >= kLeastChannels;
}

int fastest_side(const ir::Node& node) {
  if (!suits_winograd(node)) return kDirect;
  const FilterShape filters(node);
  // Networks shrink an image as they deepen it, so an unknown side is guessed from the channels: 14 for 256 of them.
  const int64_t likely_side = std::clamp<int64_t>(3584 / filters.channels, 7, 56);
  const auto size = [&](int axis, int64_t guess) {
    const Dim dim = node.output()->dim(axis);
    // The bound keeps the estimates from overflowing.
    return dim.is_constant() ? std::min<int64_t>(dim.constant(), 256) : guess;
  };
  const auto cycles = [&](int side) {
    return cycles_by(side, filters, size(0, 1), size(1, likely_side), size(2, likely_side));
  };
  return std::min({kDirect, 2, 4}, [&](int a, int b) { return cycles(a) < cycles(b); });
}

std::optional<plan::Support> support(const ir::Node& node) {
  if (!has_plain_filters(node)) return std::nullopt;
  const Layout x = has_groups_in_lanes(node) || fastest_side(node) != kDirect ? Layout::Rows : Layout::Strided;
  const Layout weights = node.inputs[1]->is_constant ? Layout::Packed : Layout::Dense;
  return plan::Support{{x, weights}, Layout::Rows, fused_activations()};
}

bool is_all(const Dims& dims, int64_t value) {
  return std::count(dims.begin(), dims.end(), Dim(value)) == std::ssize(dims);
}

bool takes_prologue(const ir::Node& node, const ir::Node& before) {
  const auto is_plain = [](const ir::Node& conv) {
    return conv.op.is<ir::Conv>() && has_plain_filters(conv) && conv.inputs[1]->is_constant &&
           conv.output()->rank() == 4;
  };
  if (!is_plain(node) || !is_plain(before) || !is_depthwise(node)) return false;
  const ir::Window& window = node.op.as<ir::Conv>().window;
  const auto& expansion = before.op.as<ir::Conv>();
  const FilterShape filters(before);
  // The input is read again for each strip of channels, which pays only where it is the smaller image.
  return expansion.groups == 1 && filters.taps == 1 && filters.count >= filters.channels &&
         expansion.window.strides == Ints{1, 1} && is_all(expansion.window.before, 0) &&
         is_all(expansion.window.after, 0) &&
         Depthwise::can_read_band(
             {.kernel = FilterShape(node).kernel[1], .stride = window.strides[1], .dilation = window.dilations[1]});
}

std::unique_ptr<runtime::Kernel> compile(const StepSource& source) {
  if (source.prologue.node) return compile_expanded_conv(source);
  if (has_groups_in_lanes(source.node)) return compile_depthwise_conv(source);
  const int side = fastest_side(source.node);
  return side == kDirect ? compile_direct_conv(source) : compile_winograd_conv(source, side);
}

}  // namespace

bool has_plain_filters(const ir::Node& convolution) {
  const Shape& shape = convolution.inputs[1]->shape();
  return is_all_float32(convolution) && shape.size() > 2 && shape.size() <= kSpatialAxes + 2 &&
         std::all_of(shape.begin(), shape.end(), [](Dim size) { return size.is_constant() && size.constant() > 0; });
}

FilterShape::FilterShape(const ir::Node& convolution) {
  const ir::Value& weights = *convolution.inputs[1];
  count = weights.dim(0).constant();
  channels = weights.dim(1).constant();
  for (int axis = 2; axis < weights.rank(); ++axis) kernel.push_back(weights.dim(axis).constant());
  taps = element_count(kernel);
}

const StepKind kConvStep{support, compile, takes_prologue};

}  // namespace ranvier::cpu
