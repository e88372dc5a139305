// Reductions, and selections whose size depends on data.
#include "ir/rules/rule.h"

namespace ranvier::ir::rules {
namespace {

Takes operand_of(Reduction reduction) {
  return reduction == Reduction::Min || reduction == Reduction::Max ? Takes::RealOrBool : Takes::Real;
}

// The only input, which must have this axis.
const Value& along(Rule& rule, int64_t axis, Takes takes) {
  rule.input_count(1);
  const Value& x = rule.tensor(0, takes);
  rule.axis(axis, x.rank());
  return x;
}

}  // namespace

void apply(const Reduce& op, Rule& rule) {
  rule.input_count(1);
  const Value& x = rule.tensor(0, operand_of(op.reduction));
  rule.ascending_axes(op.axes, x.rank());
  Shape shape = x.shape();
  for (const int64_t axis : op.axes) shape[axis] = 1;
  rule.give(x.dtype(), std::move(shape));
}

void apply(const ArgReduce& op, Rule& rule) {
  const Value& x = along(rule, op.axis, Takes::RealOrBool);
  Shape shape = x.shape();
  shape[op.axis] = 1;
  rule.require_unless_empty(shape, less(0, x.dim(op.axis)), "axis {} of {} is empty, so it has no extreme",
                            {op.axis, x.shape()});
  rule.give(DType::Int64, std::move(shape));
}

void apply(const Cumulate& op, Rule& rule) {
  if (op.reduction == Reduction::Mean) fail("there is no cumulative mean");
  rule.give(along(rule, op.axis, operand_of(op.reduction)).type);
}

void apply(const TopK& op, Rule& rule) {
  const Value& x = along(rule, op.axis, Takes::RealOrBool);
  rule.require(both(less_equal(0, op.k), less_equal(op.k, x.dim(op.axis))),
               "cannot take the top {} elements from axis {} of {}", {op.k, op.axis, x.shape()});
  Shape shape = x.shape();
  shape[op.axis] = op.k;
  rule.give(x.dtype(), shape);
  rule.give(DType::Int64, std::move(shape));
}

void apply(const Softmax& op, Rule& rule) { rule.give(along(rule, op.axis, Takes::Float).type); }

void apply(const Normalize& /*op*/, Rule& rule) {
  rule.input_count(rule.node.inputs.size() > 1 ? 3 : 1);
  const Value& x = rule.tensor(0, Takes::Float, 1);
  Shape shape = x.shape();
  for (size_t i = 1; i < rule.node.inputs.size(); ++i) {
    const Value& weights = rule.tensor_of_rank(i, x.dtype(), 1);
    shape.back() =
        rule.same(shape.back(), weights.dim(0), "a gain or bias of shape {} does not fit the last axis of {}",
                  {weights.shape(), x.shape()});
  }
  rule.give(x.dtype(), std::move(shape));
}

void apply(const NonZero& /*op*/, Rule& rule) {
  rule.input_count(1);
  rule.give(DType::Int64, {Dim::unknown(), rule.tensor(0, DType::Bool).rank()});
}

void apply(const SuppressBoxes& /*op*/, Rule& rule) {
  rule.input_count(5);
  const Value& boxes = rule.tensor_of_rank(0, DType::Float32, 3);
  const Value& scores = rule.tensor_of_rank(1, DType::Float32, 3);
  rule.scalar(2, DType::Int64);
  rule.scalar(3, DType::Float32);
  rule.scalar(4, DType::Float32);
  rule.require(
      both(equal(boxes.dim(2), 4), both(equal(boxes.dim(0), scores.dim(0)), equal(boxes.dim(1), scores.dim(2)))),
      "boxes must be [batch, n, 4] and scores [batch, classes, n], but they are {} and {}",
      {boxes.shape(), scores.shape()});
  rule.give(DType::Int64, {Dim::unknown(), 3});
}

}  // namespace ranvier::ir::rules
