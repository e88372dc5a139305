#include "onnx/ops/window.h"

namespace ranvier::onnx {

AutoPad auto_pad_of(const Node& n) {
  if (n.text("auto_pad", "").empty()) return AutoPad::NotSet;
  return static_cast<AutoPad>(n.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
}

Ints per_axis(const Node& n, std::string_view name, size_t count, int64_t least) {
  Ints values = n.integers(name, {});
  if (values.empty()) values.assign(count, least);
  if (values.size() != count) {
    fail<ShapeError>("the attribute '{}' has {} values, but this input calls for {}", name, values.size(), count);
  }
  for (const int64_t value : values) {
    if (value < least || value > kSizeRange.high) {
      fail("the attribute '{}' is {}, but each must be from {} to {}", name, to_string(IntSpan(values)), least,
           kSizeRange.high);
    }
  }
  return values;
}

ir::Window window_of(const Node& n, size_t axes) {
  const Dims pads = auto_pad_of(n) == AutoPad::NotSet ? to_dims(per_axis(n, "pads", 2 * axes, 0)) : Dims(2 * axes, 0);
  const auto middle = pads.begin() + static_cast<int64_t>(axes);
  return {
      per_axis(n, "strides", axes, 1), per_axis(n, "dilations", axes, 1), {pads.begin(), middle}, {middle, pads.end()}};
}

ir::Window window_over(const Node& n, const Shape& image, const Shape& kernel) {
  ir::Window window = window_of(n, image.size());
  const AutoPad mode = auto_pad_of(n);
  if (mode != AutoPad::SameUpper && mode != AutoPad::SameLower) return window;
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const int64_t stride = window.strides[axis];
    const Dim reach = (ceil_div(image[axis], stride) - 1) * stride + span_of(kernel[axis], window.dilations[axis]);
    const Dim total = max(reach - image[axis], 0);
    window.before[axis] = mode == AutoPad::SameUpper ? floor_div(total, 2) : ceil_div(total, 2);
    window.after[axis] = total - window.before[axis];
  }
  return window;
}

Term convolve(const Node& n, Term x, Term weights) {
  const ir::Conv op{window_over(n, spatial_sizes(x), spatial_sizes(weights)), n.integer("group", 1)};
  return channels_first(make(op, {channels_last(x), weights}));
}

}  // namespace ranvier::onnx
