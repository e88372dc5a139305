#include "onnx/ops/family.h"
#include "onnx/ops/window.h"

namespace ranvier::onnx {
namespace {

Ints kernel_of(const Node& n, Term x) {
  if (n.integers("kernel_shape").empty()) fail("the attribute 'kernel_shape' is empty");
  return per_axis(n, "kernel_shape", x.rank() - 2, 1);
}

Term pool(const Node& n, ir::Pooling pooling, Term x) {
  const Shape image = spatial_sizes(x);
  ir::Pool op{pooling, kernel_of(n, x)};
  op.window = window_over(n, image, to_dims(op.kernel));
  const AutoPad mode = auto_pad_of(n);
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const int64_t stride = op.window.strides[axis];
    const Dim covered = image[axis] + op.window.before[axis];
    const Dim room = covered + op.window.after[axis] - span_of(op.kernel[axis], op.window.dilations[axis]);
    if (mode == AutoPad::SameUpper || mode == AutoPad::SameLower) {
      op.sizes.push_back(ceil_div(image[axis], stride));
    } else if (n.flag("ceil_mode")) {
      // No window starts in the padding at the end.
      const Dim last = ceil_div(room, stride);
      op.sizes.push_back(last + less(last * stride, covered));
    } else {
      op.sizes.push_back(floor_div(room, stride) + 1);
    }
  }
  return channels_first(make(std::move(op), {channels_last(x)}));
}

Terms average_pool(const Node& n) {
  return {pool(n, n.flag("count_include_pad") ? ir::Pooling::MeanPadded : ir::Pooling::Mean, n.input(0, 3))};
}

Terms max_pool(const Node& n) {
  const Term x = n.input(0, 3);
  const Term y = pool(n, ir::Pooling::Max, x);
  if (!n.wants(1)) return {y};
  Term pixel = pool(n, ir::Pooling::ArgMax, x);
  if (n.flag("storage_order")) {
    Term rest = pixel;
    pixel = n.index(0);
    for (int axis = x.rank() - 1; axis >= 2; --axis) {
      const Term size = n.index(x.dim(axis));
      pixel = pixel * size + map(Fn::Mod, rest, size);
      rest = rest / size;
    }
  }
  const Term planes = n.iota(x.dim(0) * x.dim(1)).reshape(x.dims(0, 2) + Shape(x.rank() - 2, 1));
  return {y, pixel + planes * n.index(product(spatial_sizes(x)))};
}

Terms max_unpool(const Node& n) {
  const Term x = n.input(0, 3);
  const Ints kernel = kernel_of(n, x);
  const ir::Window window = window_of(n, kernel.size());
  Shape shape = x.shape();
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    shape[2 + axis] =
        (shape[2 + axis] - 1) * window.strides[axis] + kernel[axis] - window.before[axis] - window.after[axis];
  }
  if (n.has(2)) shape = n.sizes(2, kSizeRange);
  const Term indices = n.shaped(n.input(1), x.shape(), "the tensor of indices").reshape({x.count()});
  return {make(ir::ScatterElements{0}, {n.zeros(x.dtype(), {product(shape)}), indices, x.reshape({x.count()})})
              .reshape(shape)};
}

Term over_pixels(Term x, Reduction reduction) { return x.reduce(reduction, axis_range(2, x.rank())); }

template <Reduction kReduction>
Terms global_pool(const Node& n) {
  return {over_pixels(n.input(0, 2), kReduction)};
}

template <bool kGlobal>
Terms lp_pool(const Node& n) {
  const Term x = n.input(0, 3).widened();
  const auto p = static_cast<double>(n.integer("p", 2));
  const Term powers = map(Fn::Pow, map(Fn::Abs, x), x.like(p));
  const Term sums = kGlobal ? over_pixels(powers, Reduction::Sum) : pool(n, ir::Pooling::Sum, powers);
  return {map(Fn::Pow, sums, x.like(1 / p)).cast(n.input(0).dtype())};
}

constexpr Operator kPoolingOperators[] = {
    {"AveragePool", 1, average_pool},   {"GlobalAveragePool", 1, global_pool<Reduction::Mean>},
    {"GlobalLpPool", 2, lp_pool<true>}, {"GlobalMaxPool", 1, global_pool<Reduction::Max>},
    {"LpPool", 2, lp_pool<false>},      {"MaxPool", 1, max_pool},
    {"MaxUnpool", 9, max_unpool},
};

}  // namespace

std::span<const Operator> pooling_operators() { return kPoolingOperators; }

}  // namespace ranvier::onnx
