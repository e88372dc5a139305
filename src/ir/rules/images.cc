// Convolution, pooling and resampling. Messages give spatial sizes alone, since the model's images are channels-first.
#include "ir/rules/rule.h"

namespace ranvier::ir::rules {
namespace {

Shape spatial_sizes(const Value& image) { return part(image.shape(), 1, image.rank() - 1); }

// The upper bound keeps the products of these from overflowing.
void check_positive(const Rule& rule, std::string_view attribute, const Ints& values, size_t axes) {
  rule.length(attribute, values.size(), axes);
  for (const int64_t value : values) {
    if (value < 1 || value > kSizeRange.high) {
      fail("'{}' is {}, but each must be from 1 to {}", attribute, ranvier::to_string(IntSpan(values)),
           kSizeRange.high);
    }
  }
}

void check_window(Rule& rule, const Window& window, size_t axes, bool may_crop) {
  check_positive(rule, "strides", window.strides, axes);
  check_positive(rule, "dilations", window.dilations, axes);
  rule.padding(window.before, window.after, axes);
  for (size_t axis = 0; axis < axes && !may_crop; ++axis) {
    rule.require(both(less_equal(0, window.before[axis]), less_equal(0, window.after[axis])),
                 "the padding of {} before and {} after must not be negative", {window.before, window.after});
  }
}

// Checks what both convolutions share, and gives the span of the dilated kernel on each spatial axis.
Dims kernel_spans(Rule& rule, const Window& window, int64_t groups) {
  rule.input_count(2);
  const Value& x = rule.tensor(0, Takes::Real, 3);
  const Value& weights = rule.tensor_of_rank(1, x.dtype(), x.rank());
  check_window(rule, window, x.rank() - 2, rule.node.op.is<ConvTranspose>());
  check_positive(rule, "groups", {groups}, 1);
  rule.require(equal(floor_mod(weights.dim(0), groups), 0), "weights of shape {} cannot be split into {} groups",
               {weights.shape(), groups});
  Dims spans = part(weights.shape(), 2, x.rank());
  for (size_t axis = 0; axis < spans.size(); ++axis) {
    rule.require(less(0, spans[axis]), "weights of shape {} have an empty kernel", {weights.shape()});
    spans[axis] = (spans[axis] - 1) * window.dilations[axis] + 1;
  }
  return spans;
}

constexpr std::string_view kChannelsMessage = "the input has {} channels, but weights of shape {} in {} groups take {}";

}  // namespace

void apply(const Conv& op, Rule& rule) {
  const Dims spans = kernel_spans(rule, op.window, op.groups);
  const Value& x = *rule.node.inputs[0];
  const Value& weights = *rule.node.inputs[1];
  const Dim channels = weights.dim(1) * op.groups;
  rule.same(x.dim(-1), channels, kChannelsMessage, {x.dim(-1), weights.shape(), op.groups, channels});
  const Shape image = spatial_sizes(x);
  Shape shape{x.dim(0)};
  for (size_t axis = 0; axis < spans.size(); ++axis) {
    const Dim room = image[axis] + op.window.before[axis] + op.window.after[axis] - spans[axis];
    rule.require(less_equal(0, room), "a window of {} does not fit an image of {} padded by {} before and {} after",
                 {spans, image, op.window.before, op.window.after});
    shape.push_back(floor_div(room, op.window.strides[axis]) + 1);
  }
  shape.push_back(weights.dim(0));
  rule.give(x.dtype(), std::move(shape));
}

void apply(const ConvTranspose& op, Rule& rule) {
  const Dims spans = kernel_spans(rule, op.window, op.groups);
  const Value& x = *rule.node.inputs[0];
  const Value& weights = *rule.node.inputs[1];
  rule.same(x.dim(-1), weights.dim(0), kChannelsMessage, {x.dim(-1), weights.shape(), op.groups, weights.dim(0)});
  Shape sizes = spatial_sizes(x);
  for (size_t axis = 0; axis < spans.size(); ++axis) {
    sizes[axis] =
        (sizes[axis] - 1) * op.window.strides[axis] + spans[axis] - op.window.before[axis] - op.window.after[axis];
  }
  rule.require_sizes(sizes);
  rule.give(x.dtype(), joined(joined({x.dim(0)}, sizes), {weights.dim(1) * op.groups}));
}

// Kernels cut each window to the image, so any sizes are safe, and a window may hold no pixel.
void apply(const Pool& op, Rule& rule) {
  rule.input_count(1);
  const Value& x = rule.tensor(0, Takes::Real, 3);
  const size_t axes = x.rank() - 2;
  check_window(rule, op.window, axes, false);
  check_positive(rule, "kernel", op.kernel, axes);
  rule.length("sizes", op.sizes.size(), axes);
  const Shape image = spatial_sizes(x);
  const Dims kernel = to_dims(op.kernel);
  for (const Dim size : op.sizes) {
    rule.require(less_equal(0, size), "a window of {} does not fit an image of {}", {kernel, image});
  }
  rule.give(op.pooling == Pooling::ArgMax ? DType::Int64 : x.dtype(),
            joined(joined({x.dim(0)}, op.sizes), {x.dim(-1)}));
}

void apply(const Resize& op, Rule& rule) {
  rule.input_count(3);
  const Value& x = rule.tensor(0, op.interpolation == Interpolation::Nearest ? Takes::Any : Takes::Real);
  rule.ascending_axes(op.axes, x.rank());
  rule.length("sizes", op.sizes.size(), op.axes.size());
  const auto count = static_cast<int64_t>(op.axes.size());
  const Value& scales = rule.tensor_of_rank(1, DType::Float32, 1);
  const Value& region = rule.tensor_of_rank(2, DType::Float32, 2);
  rule.same(scales.dim(0), count, "there are {} scales for {} axes", {scales.dim(0), count});
  rule.require(both(equal(region.dim(0), 2), equal(region.dim(1), count)), "a region of shape {} does not fit {} axes",
               {region.shape(), count});
  rule.require_sizes(op.sizes);
  Shape shape = x.shape();
  for (int64_t i = 0; i < count; ++i) shape[op.axes[i]] = op.sizes[i];
  for (const int64_t axis : op.axes) {
    if (shape[axis] == x.dim(axis)) continue;
    rule.require_unless_empty(shape, less(0, x.dim(axis)), "cannot resize an empty axis to {} elements", {shape[axis]});
  }
  rule.give(x.dtype(), std::move(shape));
}

void apply(const GridSample& /*op*/, Rule& rule) {
  rule.input_count(2);
  const Value& x = rule.tensor(0, Takes::RealOrBool, 3);
  const Value& grid = rule.tensor(1, Takes::Float, 2);
  const Shape image = spatial_sizes(x);
  rule.same(grid.dim(-1), x.rank() - 2, "a grid of shape {} does not fit an image of {}", {grid.shape(), image});
  Shape shape = grid.shape();
  shape.front() = rule.same(x.dim(0), grid.dim(0), "there are {} images and {} grids", {x.dim(0), grid.dim(0)});
  shape.back() = x.dim(-1);
  for (const Dim size : image) rule.require_unless_empty(shape, less(0, size), "cannot sample an image of {}", {image});
  rule.give(x.dtype(), std::move(shape));
}

}  // namespace ranvier::ir::rules
