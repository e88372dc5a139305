// Operators that cut, join and pad along axes.
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

constexpr int64_t kFar = int64_t{1} << 62;

// A bound as a position from `low` to `high`. Exporters write the ends of int64 for "all the way", so nothing is added
// to a bound before it is clamped.
Dim position_of(Dim bound, Dim size, Dim low, Dim high) {
  if (bound.range().low >= kFar) return high;
  if (bound.range().high <= -kFar) return min(low, high);
  const auto from_start = [&] { return min(max(bound, 0), high); };
  const auto from_end = [&] { return min(max(min(bound, -1), low - size) + size, high); };
  if (bound.range().low >= 0) return from_start();
  if (bound.range().high < 0) return from_end();
  return select(less(bound, 0), from_end(), from_start());
}

struct Run {
  Dim start;
  Dim size;
};

Run forwards(Dim start, Dim end, Dim step, Dim size) {
  const Dim first = position_of(start, size, 0, size);
  return {first, ceil_div(max(position_of(end, size, 0, size) - first, 0), step)};
}

Run backwards(Dim start, Dim end, Dim stride, Dim size) {
  const Dim first = position_of(start, size, 0, size - 1);
  return {max(first, 0), ceil_div(max(first - position_of(end, size, -1, size - 1), 0), stride)};
}

Terms slice(const Node& n) {
  const Term x = n.input(0);
  const bool old = n.version() < 10;
  const Dims starts = old ? to_dims(n.integers("starts")) : n.sizes(1, Range{});
  const Dims ends = old ? to_dims(n.integers("ends")) : n.sizes(2, Range{});
  const Ints axes =
      checked_axes(n.has(3) ? n.constant_integers(3) : n.integers("axes", axis_range(0, std::ssize(starts))), x.rank());
  const Dims steps = n.has(4) ? n.sizes(4, Range{}) : Dims(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail<ShapeError>("it has {} starts, {} ends, {} axes and {} steps", starts.size(), ends.size(), axes.size(),
                     steps.size());
  }
  ir::Slice op{Dims(x.rank(), 0), x.shape(), Dims(x.rank(), 1)};
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim size = x.dim(axes[i]);
    // Any longer step takes one element too.
    const int64_t longest = std::clamp<int64_t>(size.range().high, 1, Node::kWideRange.high);
    const Dim step = clamp(steps[i], -longest, longest);
    n.require(negate(equal(step, 0)), "the step on axis {} is 0", {axes[i]});
    const Dim ascends = less(0, step);
    const Run up = ascends == 0 ? Run{} : forwards(starts[i], ends[i], max(step, 1), size);
    const Run down = ascends == 1 ? Run{} : backwards(starts[i], ends[i], max(-step, 1), size);
    op.starts[axes[i]] = select(ascends, up.start, down.start);
    op.sizes[axes[i]] = select(ascends, up.size, down.size);
    op.steps[axes[i]] = step;
  }
  return {make(std::move(op), {x})};
}

Terms concatenate(const Node& n) { return {concat(n.inputs(), n.integer("axis"))}; }

Terms split(const Node& n) {
  const Term x = n.input(0);
  const int64_t axis = x.axis(n.integer("axis", 0));
  const auto count = static_cast<int64_t>(n.output_count());
  Dims sizes = n.has(1) ? n.sizes(1, kSizeRange) : to_dims(n.integers("split", {}));
  if (sizes.empty() && count > 0) {
    if (n.integer("num_outputs", count) != count) fail("'num_outputs' differs from its number of outputs, {}", count);
    const bool is_even = n.version() < 18;
    sizes.assign(count, is_even ? floor_div(x.dim(axis), count) : ceil_div(x.dim(axis), count));
    if (!is_even) sizes.back() = x.dim(axis) - sizes[0] * (count - 1);
  }
  if (sizes.size() != count) fail<ShapeError>("there are {} sizes for {} outputs", sizes.size(), count);
  Dims starts{0};
  for (const Dim size : sizes) {
    n.require(both(less_equal(0, size), less_equal(size, x.dim(axis))), "an axis of size {} has no part of size {}",
              {x.dim(axis), size});
    starts.push_back(starts.back() + size);
  }
  n.require(equal(starts.back(), x.dim(axis)), "the parts add up to {}, but the axis has size {}",
            {starts.back(), x.dim(axis)});
  Terms parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(x.slice(axis, starts[i], sizes[i]));
  return parts;
}

Terms pad(const Node& n) {
  const Term x = n.input(0);
  const bool old = n.version() < 11;
  const Dims pads = old ? to_dims(n.integers("pads")) : n.sizes(1);
  const Ints axes = n.has(3) ? checked_axes(n.constant_integers(3), x.rank()) : axis_range(0, x.rank());
  if (pads.size() != 2 * axes.size()) fail<ShapeError>("there are {} pads for {} axes", pads.size(), axes.size());
  const auto mode = static_cast<ir::PadMode>(n.choice("mode", {"constant", "reflect", "edge", "wrap"}));
  ir::Pad op{mode, Dims(x.rank(), 0), Dims(x.rank(), 0)};
  for (size_t i = 0; i < axes.size(); ++i) {
    op.before[axes[i]] = pads[i];
    op.after[axes[i]] = pads[axes.size() + i];
  }
  Term fill = old ? x.like(n.real("value", 0)) : n.zeros(x.dtype(), {});
  if (n.has(2) && n.input(2).count() != 0) fill = n.scalar(2);
  return {make(std::move(op), {x, fill})};
}

Terms center_crop_pad(const Node& n) {
  Term x = n.input(0);
  const Dims sizes = n.sizes(1, kSizeRange);
  const Ints axes = checked_axes(n.integers("axes", axis_range(0, x.rank())), x.rank());
  if (sizes.size() != axes.size()) fail<ShapeError>("there are {} sizes for {} axes", sizes.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - x.dim(axes[i]);
    const Dim before = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
    x = x.pad(axes[i], before, growth - before);
  }
  return {x};
}

Terms trilu(const Node& n) {
  const Term x = n.input(0, 2);
  const Term diagonal = n.has(1) ? n.scalar(1) : n.index(0);
  const Term offsets = n.iota(x.dim(-1)) - n.iota(x.dim(-2)).unsqueeze(1);
  return {where(n.flag("upper", true) ? diagonal <= offsets : offsets <= diagonal, x, n.zeros(x.dtype(), {}))};
}

constexpr Operator kSlicingOperators[] = {
    {"CenterCropPad", 18, center_crop_pad},
    {"Concat", 4, concatenate},
    {"Pad", 2, pad},
    {"Slice", 1, slice},
    {"Split", 2, split},
    {"Trilu", 14, trilu},
};

}  // namespace

std::span<const Operator> slicing_operators() { return kSlicingOperators; }

}  // namespace ranvier::onnx
