// Operations that move elements without computing, by position or by index.
#include "ir/rules/rule.h"

namespace ranvier::ir::rules {
namespace {

void check_slice(Dim extent, Dim start, Dim size, Dim step) {
  if (!size.is_constant() || size.constant() <= 0 || !start.is_constant()) return;
  const auto inside = [&](int64_t index) { return index >= 0 && index < extent.range().high; };
  bool fits = inside(start.constant());
  if (fits && step.is_constant()) {
    int64_t last = 0;
    fits = !__builtin_mul_overflow(size.constant() - 1, step.constant(), &last) &&
           !__builtin_add_overflow(last, start.constant(), &last) && inside(last);
  }
  if (!fits) {
    fail<ShapeError>("{} elements from position {}, {} apart, do not lie within a size of {}", size.constant(),
                     start.constant(), ranvier::to_string(step), ranvier::to_string(extent));
  }
}

// The indices of GatherElements and ScatterElements.
const Value& element_indices(Rule& rule, const Value& x, int64_t axis) {
  rule.axis(axis, x.rank());
  const Value& indices = rule.tensor_of_rank(1, rule.indices(1).dtype(), x.rank());
  for (int i = 0; i < x.rank(); ++i) {
    if (i == axis) continue;
    rule.require(less_equal(indices.dim(i), x.dim(i)), "indices of shape {} reach beyond data of shape {} on axis {}",
                 {indices.shape(), x.shape(), i});
  }
  return indices;
}

// The shape of what the indices of GatherNd and ScatterNd address.
Shape addressed_shape(const Value& x, const Value& indices, int64_t batch_axes) {
  const Dim depth = indices.dim(-1);
  if (!depth.is_constant()) fail("the last size of the indices {} must be constant", to_string(indices.type));
  if (batch_axes < 0 || batch_axes >= indices.rank() || batch_axes + depth.constant() > x.rank()) {
    fail<ShapeError>("the indices {} with {} batch axes do not fit the data {}", to_string(indices.type), batch_axes,
                     to_string(x.type));
  }
  return joined(part(indices.shape(), 0, indices.rank() - 1), part(x.shape(), batch_axes + depth.constant(), x.rank()));
}

void scatter(Rule& rule, Combine combine, const Shape& addressed) {
  const Value& x = rule.tensor(0, combine == Combine::Replace ? Takes::Any : Takes::RealOrBool);
  const Value& updates = rule.tensor_of_rank(2, x.dtype(), static_cast<int>(addressed.size()));
  for (int axis = 0; axis < updates.rank(); ++axis) {
    rule.same(updates.dim(axis), addressed[axis], "the updates have shape {}, but the indices call for {}",
              {updates.shape(), addressed});
  }
  rule.give(x.type);
}

}  // namespace

void apply(const Reshape& op, Rule& rule) {
  rule.input_count(1);
  const Value& x = rule.tensor(0);
  rule.require_sizes(op.shape);
  rule.same(product(x.shape()), product(op.shape), "cannot reshape {} to {}", {x.shape(), op.shape});
  rule.give(x.dtype(), op.shape);
}

void apply(const Transpose& op, Rule& rule) {
  rule.input_count(1);
  const Value& x = rule.tensor(0);
  rule.length("perm", op.perm.size(), x.rank());
  Shape shape;
  for (const int64_t axis : op.perm) {
    rule.axis(axis, x.rank());
    if (std::count(op.perm.begin(), op.perm.end(), axis) > 1) {
      fail<ShapeError>("the permutation {} repeats an axis", ranvier::to_string(IntSpan(op.perm)));
    }
    shape.push_back(x.dim(axis));
  }
  rule.give(x.dtype(), std::move(shape));
}

void apply(const Broadcast& op, Rule& rule) {
  rule.input_count(1);
  const Value& x = rule.tensor(0);
  rule.require_sizes(op.shape);
  const auto lead = static_cast<int64_t>(op.shape.size()) - x.rank();
  constexpr std::string_view kMessage = "cannot broadcast {} to {}";
  rule.require(lead >= 0, kMessage, {x.shape(), op.shape});
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim from = x.dim(axis);
    const Dim to = op.shape[lead + axis];
    if (from != to && from != 1) rule.require(either(equal(from, 1), equal(from, to)), kMessage, {x.shape(), op.shape});
  }
  rule.give(x.dtype(), op.shape);
}

void apply(const Slice& op, Rule& rule) {
  rule.input_count(1);
  const Value& x = rule.tensor(0);
  rule.length("starts", op.starts.size(), x.rank());
  rule.length("sizes", op.sizes.size(), x.rank());
  rule.length("steps", op.steps.size(), x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) check_slice(x.dim(axis), op.starts[axis], op.sizes[axis], op.steps[axis]);
  rule.give(x.dtype(), op.sizes);
}

void apply(const Concat& op, Rule& rule) {
  rule.input_count(1, SIZE_MAX);
  const Value& first = rule.tensor(0);
  rule.axis(op.axis, first.rank());
  Shape shape = first.shape();
  for (size_t i = 1; i < rule.node.inputs.size(); ++i) {
    const Value& next = rule.tensor_of_rank(i, first.dtype(), first.rank());
    for (int axis = 0; axis < first.rank(); ++axis) {
      shape[axis] = axis == op.axis ? shape[axis] + next.dim(axis)
                                    : rule.same(shape[axis], next.dim(axis), "cannot concatenate {} and {} on axis {}",
                                                {first.shape(), next.shape(), op.axis});
    }
  }
  rule.give(first.dtype(), std::move(shape));
}

void apply(const Pad& op, Rule& rule) {
  rule.input_count(2);
  const Value& x = rule.tensor(0);
  rule.scalar(1, x.dtype());
  rule.padding(op.before, op.after, x.rank());
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] = shape[axis] + op.before[axis] + op.after[axis];
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (op.before[axis] == 0 && op.after[axis] == 0) continue;
    rule.require(less_equal(0, shape[axis]), "padding {} by {} before and {} after gives a negative size",
                 {x.shape(), op.before, op.after});
    if (op.mode == PadMode::Constant) continue;
    const Dim kept = x.dim(axis) + min(op.before[axis], 0) + min(op.after[axis], 0);
    rule.require_unless_empty(shape, less(0, kept), "padding {} by {} before and {} after has no elements to repeat",
                              {x.shape(), op.before, op.after});
  }
  rule.give(x.dtype(), std::move(shape));
}

void apply(const Gather& op, Rule& rule) {
  rule.input_count(2);
  const Value& x = rule.tensor(0);
  rule.axis(op.axis, x.rank());
  const Shape leading = joined(part(x.shape(), 0, op.axis), rule.indices(1).shape());
  rule.give(x.dtype(), joined(leading, part(x.shape(), op.axis + 1, x.rank())));
}

void apply(const GatherElements& op, Rule& rule) {
  rule.input_count(2);
  const Value& x = rule.tensor(0);
  rule.give(x.dtype(), element_indices(rule, x, op.axis).shape());
}

void apply(const GatherNd& op, Rule& rule) {
  rule.input_count(2);
  const Value& x = rule.tensor(0);
  const Value& indices = rule.indices(1, 1);
  Shape shape = addressed_shape(x, indices, op.batch_axes);
  for (int axis = 0; axis < op.batch_axes; ++axis) {
    shape[axis] = rule.same(shape[axis], x.dim(axis), "data of shape {} and indices of shape {} differ on a batch axis",
                            {x.shape(), indices.shape()});
  }
  rule.give(x.dtype(), std::move(shape));
}

void apply(const ScatterElements& op, Rule& rule) {
  rule.input_count(3);
  scatter(rule, op.combine, element_indices(rule, rule.tensor(0), op.axis).shape());
}

void apply(const ScatterNd& op, Rule& rule) {
  rule.input_count(3);
  scatter(rule, op.combine, addressed_shape(rule.tensor(0), rule.indices(1, 1), 0));
}

}  // namespace ranvier::ir::rules
