#include "onnx/ops/any_type.h"
#include "onnx/ops/family.h"
#include "onnx/ops/window.h"

namespace ranvier::onnx {
namespace {

Term weights_for(const Node& n, Term x) {
  const Term weights = n.input(1, x.rank(), x.rank());
  const Shape kernel = to_dims(n.integers("kernel_shape", {}));
  return kernel.empty() ? weights
                        : n.shaped(weights, weights.dims(0, 2) + kernel, "by 'kernel_shape', the weight tensor");
}

// Added while the channels are last, where it needs no reshaping.
Term with_bias(const Node& n, Term y) {
  if (!n.has(2)) return y;
  return channels_first(channels_last(y) + n.shaped(n.input(2), {y.dim(1)}, "the bias"));
}

Terms conv(const Node& n) {
  const Term x = n.input(0, 3);
  return {with_bias(n, convolve(n, x, weights_for(n, x)))};
}

Terms conv_transpose(const Node& n) {
  const Term x = n.input(0, 3);
  const Term weights = weights_for(n, x);
  const size_t axes = x.rank() - 2;
  ir::Window window = window_of(n, axes);
  const Ints extra = per_axis(n, "output_padding", axes, 0);
  Ints wanted = n.integers("output_shape", {});
  if (wanted.size() == axes + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && wanted.size() != axes)
    fail<ShapeError>("'output_shape' has {} sizes for {} axes", wanted.size(), axes);
  const AutoPad mode = auto_pad_of(n);
  for (size_t axis = 0; axis < axes; ++axis) {
    if (!wanted.empty() || mode == AutoPad::SameUpper || mode == AutoPad::SameLower) {
      const Dim size = x.dim(2 + axis);
      const int64_t stride = window.strides[axis];
      const Dim full = (size - 1) * stride + span_of(weights.dim(2 + axis), window.dilations[axis]) + extra[axis];
      const Dim total = full - (wanted.empty() ? size * stride : Dim(wanted[axis]));
      // An output that is larger than the full one grows at its end.
      window.before[axis] = mode == AutoPad::SameUpper ? floor_div(max(total, 0), 2) : ceil_div(max(total, 0), 2);
      window.after[axis] = total - window.before[axis];
    }
    window.after[axis] = window.after[axis] - extra[axis];
  }
  const ir::ConvTranspose op{std::move(window), n.integer("group", 1)};
  return {with_bias(n, channels_first(make(op, {channels_last(x), weights})))};
}

// Adds each element of each block at its flat position in the padded image.
Terms col2im(const Node& n) {
  const Term columns = n.input(0, 3, 3);
  const Shape image = n.sizes(1, kSizeRange);
  const Shape kernel = n.sizes(2, {1, kSizeRange.high});
  const auto axes = static_cast<int>(image.size());
  if (kernel.size() != axes)
    fail<ShapeError>("a block of {} does not fit an image of {}", to_string(kernel), to_string(image));
  const ir::Window window = window_of(n, axes);
  Shape padded;
  Shape blocks;
  Term positions = n.index(0);
  for (int axis = 0; axis < axes; ++axis) {
    padded.push_back(image[axis] + window.before[axis] + window.after[axis]);
    blocks.push_back(floor_div(padded[axis] - span_of(kernel[axis], window.dilations[axis]), window.strides[axis]) + 1);
    positions = positions * n.index(padded[axis]) +
                (n.iota(kernel[axis]) * n.index(window.dilations[axis])).along(axis, 2 * axes) +
                (n.iota(blocks[axis]) * n.index(window.strides[axis])).along(axes + axis, 2 * axes);
  }
  const Shape leading{columns.dim(0), floor_div(columns.dim(1), product(kernel))};
  const Term updates = n.shaped(columns, {leading[0], leading[1] * product(kernel), product(blocks)}, "the input")
                           .reshape(leading + Shape{positions.count()});
  const auto sum = [&](Term part) {
    return make(ir::ScatterElements{2, ir::Combine::Sum},
                {n.zeros(part.dtype(), leading + Shape{product(padded)}),
                 positions.reshape({positions.count()}).broadcast(part.shape()), part});
  };
  Term y = apply_linear(n, updates, false, sum).reshape(leading + padded);
  for (int axis = 0; axis < axes; ++axis) y = y.slice(2 + axis, window.before[axis], image[axis]);
  return {y};
}

Terms causal_conv_with_state(const Node& n) {
  const Term x = n.input(0, 3, 3);
  const int64_t channels = n.decide({x.dim(1)}, "channels")[0];
  const Term weights = n.shaped(n.input(1), {channels, 1, n.input(1, 3, 3).dim(2)}, "the weight tensor");
  const int64_t dilation = n.integer("dilation", 1);
  if (dilation < 1) fail("the attribute 'dilation' is {}, but it must be positive", dilation);
  const int64_t spacing = weights.dim(2) == 1 ? 1 : dilation;
  const Shape history{x.dim(0), x.dim(1), span_of(weights.dim(2), spacing) - 1};
  const Term samples =
      concat({n.has(3) ? n.shaped(n.input(3), history, "past_state") : n.zeros(x.dtype(), history), x}, 2);
  // One more step than is needed lets the window fit even where x is empty.
  const ir::Conv op{{{1}, {spacing}, {0}, {proven(less(0, x.dim(2))) ? 0 : 1}}, channels};
  Term y = with_bias(n, channels_first(make(op, {channels_last(samples), weights})).slice(2, 0, x.dim(2)));
  if (n.choice("activation", {"none", "silu", "swish"}) != 0) y = map(Fn::Silu, y);
  return {y, samples.slice(2, x.dim(2), history[2])};
}

constexpr Operator kConvolutionOperators[] = {
    {"CausalConvWithState", 27, causal_conv_with_state},
    {"Col2Im", 18, col2im},
    {"Conv", 1, conv},
    {"ConvTranspose", 1, conv_transpose},
};

}  // namespace

std::span<const Operator> convolution_operators() { return kConvolutionOperators; }

}  // namespace ranvier::onnx
