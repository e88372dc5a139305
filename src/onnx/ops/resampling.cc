#include <cmath>

#include "onnx/ops/any_type.h"
#include "onnx/ops/family.h"
#include "onnx/ops/window.h"

namespace ranvier::onnx {
namespace {

// What happens to one axis.
struct Stretch {
  int64_t axis;
  Dim size;
  Term scale;   // float32 [1], where 0 is the ratio of the sizes
  Term region;  // float32 [2, 1]
};

Term as_float(const Node& n, Dim size) { return n.indices({size}).cast(DType::Float32); }

// The product is taken in float32, where a whole or power-of-two scale rounds nothing.
Dim scaled_size(const Node& n, Dim size, Term scale) {
  if (const std::optional<double> known = uniform_value(scale.value())) {
    if (!(*known > 0 && *known <= kSizeRange.high)) fail<ShapeError>("a scale is {}, but it must be positive", *known);
    int exponent = 0;
    if (*known == std::floor(*known)) return size * static_cast<int64_t>(*known);
    if (std::frexp(*known, &exponent) == 0.5 && exponent > -31) return floor_div(size, int64_t{1} << (1 - exponent));
  }
  return n.read_size(as_float(n, size) * scale);
}

// Exporters join constant scales for the batch and the channels to computed ones for the image.
Term element_of(Term vector, int64_t index) {
  if (ir::made_by<ir::Concat>(vector.value())) {
    int64_t rest = index;
    for (const Term part : terms_of(vector.builder(), vector.value()->node->inputs)) {
      if (!part.dim(0).is_constant()) break;
      if (rest < part.dim(0).constant()) return element_of(part, rest);
      rest -= part.dim(0).constant();
    }
  }
  return vector.slice(0, index, 1);
}

std::vector<Stretch> by_scales(const Node& n, Term x, const Ints& axes, Term scales) {
  scales = n.shaped(scales, {std::ssize(axes)}, "the tensor of scales");
  std::vector<Stretch> stretches;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const Term scale = element_of(scales, i);
    stretches.push_back({axes[i], scaled_size(n, x.dim(axes[i]), scale), scale});
  }
  return stretches;
}

std::vector<Stretch> by_sizes(const Node& n, Term x, const Ints& axes) {
  const Dims sizes = n.sizes(3, kSizeRange);
  if (sizes.size() != axes.size()) fail<ShapeError>("there are {} sizes for {} axes", sizes.size(), axes.size());
  const size_t policy = n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Term scale = n.zeros(DType::Float32, {1});
  for (size_t i = 0; i < axes.size() && policy != 0; ++i) {
    const Term ratio = as_float(n, sizes[i]) / as_float(n, x.dim(axes[i]));
    scale = i == 0 ? ratio : map(policy == 1 ? Fn::Min : Fn::Max, scale, ratio);
  }
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    stretches.push_back(
        {axes[i], policy == 0 ? sizes[i] : n.read_size(as_float(n, x.dim(axes[i])) * scale + 0.5), scale});
  }
  return stretches;
}

Term resample(const Node& n, ir::Resize op, Term x, std::vector<Stretch> stretches) {
  std::sort(stretches.begin(), stretches.end(), [](const Stretch& a, const Stretch& b) { return a.axis < b.axis; });
  Terms scales;
  Terms regions;
  for (const Stretch& stretch : stretches) {
    const double scale = uniform_value(stretch.scale.value()).value_or(-1);
    if (stretch.size == x.dim(stretch.axis) && (scale == 0 || scale == 1) && !stretch.region) continue;
    op.axes.push_back(stretch.axis);
    op.sizes.push_back(stretch.size);
    scales.push_back(stretch.scale);
    regions.push_back(stretch.region ? stretch.region : n.zeros(DType::Float32, {2, 1}));
  }
  if (op.axes.empty()) return x;
  if (op.outside_value != 0 && (is_complex(x.dtype()) || x.dtype() == DType::String)) {
    fail("its extrapolation_value must be 0 for an input of {}", name_of(x.dtype()));
  }
  return apply_linear(n, x, op.interpolation == ir::Interpolation::Nearest, [&](Term part) {
    return make(op, {part, concat(scales, 0), concat(regions, 1)});
  });
}

// Upsample, and Resize before opset 11.
Terms upsample(const Node& n) {
  const Term x = n.input(0);

  const Term scales = n.version() < 9 ? n.constant(flat_tensor(n.reals("scales"))) : n.input(1);
  ir::Resize op{.interpolation = n.choice("mode", {"nearest", "linear", "bilinear"}) ? ir::Interpolation::Linear
                                                                                     : ir::Interpolation::Nearest,
                .coordinates = ir::Coordinates::Asymmetric,
                .nearest = ir::NearestRule::Floor};
  const std::vector<Stretch> stretches = by_scales(n, x, axis_range(0, x.rank()), scales);
  if (op.interpolation != ir::Interpolation::Nearest || n.op_type() == "Upsample")
    return {resample(n, op, x, stretches)};
  const auto only = [&](Term image, Fn fn, Dim (*pick)(Dim, Dim)) {
    std::vector<Stretch> some = stretches;
    for (Stretch& stretch : some) {
      stretch.size = pick(stretch.size, image.dim(stretch.axis));
      stretch.scale = map(fn, stretch.scale, scales.like(1));
    }
    return resample(n, op, image, std::move(some));
  };
  // The nearest pixel lies before the exact place on an axis that grows, and after it on one that shrinks.
  const Term grown = only(x, Fn::Max, max);
  op.nearest = ir::NearestRule::Ceil;
  return {only(grown, Fn::Min, min)};
}

Terms resize(const Node& n) {
  if (n.version() < 11) return upsample(n);
  const Term x = n.input(0);
  const ir::Resize op{.interpolation = static_cast<ir::Interpolation>(n.choice("mode", {"nearest", "linear", "cubic"})),
                      .coordinates = static_cast<ir::Coordinates>(
                          n.choice("coordinate_transformation_mode",
                                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
                      .nearest = static_cast<ir::NearestRule>(
                          n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
                      .cubic_coefficient = n.real("cubic_coeff_a", -0.75F),
                      .exclude_outside = n.flag("exclude_outside"),
                      .antialias = n.flag("antialias"),
                      .outside_value = n.real("extrapolation_value", 0)};
  const Ints axes = checked_axes(n.integers("axes", axis_range(0, x.rank())), x.rank());
  const auto is_given = [&](size_t index) { return n.has(index) && n.vector(index).count() != 0; };
  if (is_given(2) == is_given(3)) fail("it needs either scales or sizes, and not both");
  std::vector<Stretch> stretches = is_given(2) ? by_scales(n, x, axes, n.input(2)) : by_sizes(n, x, axes);
  if (op.coordinates == ir::Coordinates::TfCropAndResize) {
    const int64_t count = std::ssize(axes);
    const Term region = n.shaped(n.input(1), {2 * count}, "the region").cast(DType::Float32).reshape({2, count});
    for (int64_t i = 0; i < count; ++i) stretches[i].region = region.slice(1, i, 1);
  }
  return {resample(n, op, x, std::move(stretches))};
}

Terms grid_sample(const Node& n) {
  const Term x = n.input(0, 3);
  constexpr ir::Interpolation kModes[] = {ir::Interpolation::Linear, ir::Interpolation::Nearest,
                                          ir::Interpolation::Cubic};
  const size_t mode = n.version() < 20 ? n.choice("mode", {"bilinear", "nearest", "bicubic"})
                                       : n.choice("mode", {"linear", "nearest", "cubic"});
  const ir::GridSample op{kModes[mode],
                          static_cast<ir::Border>(n.choice("padding_mode", {"zeros", "border", "reflection"})),
                          n.flag("align_corners")};
  const Term grid = n.input(1, x.rank(), x.rank());
  return {apply_linear(n, x, op.interpolation == ir::Interpolation::Nearest, [&](Term part) {
    return channels_first(make(op, {channels_last(part), grid}));
  })};
}

Terms affine_grid(const Node& n) {
  const Shape size = n.sizes(1, kSizeRange);
  const int axes = static_cast<int>(size.size()) - 2;
  if (axes != 2 && axes != 3) fail<ShapeError>("the size must have 4 or 5 values, but it has {}", size.size());
  const Term theta = n.shaped(n.input(0), {size[0], axes, axes + 1}, "theta").widened();
  const auto column = [&](int index) {
    return theta.at(2, index).reshape(Shape{size[0]} + Shape(axes, 1) + Shape{axes});
  };
  Term grid = column(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const Term steps = n.iota(size[2 + axis]).cast(theta.dtype());
    const Term line = n.flag("align_corners") ? steps * 2 / n.index(max(size[2 + axis] - 1, 1)).cast(theta.dtype()) - 1
                                              : (steps * 2 + 1) / n.index(size[2 + axis]).cast(theta.dtype()) - 1;
    grid = grid + line.along(axis, axes + 1) * column(axes - 1 - axis);
  }
  return {grid.cast(n.input(0).dtype())};
}

constexpr Operator kResamplingOperators[] = {
    {"AffineGrid", 20, affine_grid},
    {"GridSample", 16, grid_sample},
    {"Resize", 10, resize},
    {"Upsample", 7, upsample},
};

}  // namespace

std::span<const Operator> resampling_operators() { return kResamplingOperators; }

}  // namespace ranvier::onnx
