// A value together with its builder, so that a lowering reads like the formula that it stands for:
//
//   return {x * map(Fn::Sigmoid, x * alpha)};
#pragma once

#include "builder/builder.h"

namespace ranvier::onnx {

using ir::Fn;
using ir::Reduction;

class Term {
 public:
  Term() = default;  // an input or output that is left out
  Term(Builder& builder, ir::Value* value) : builder_(&builder), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  ir::Value* value() const { return value_; }
  Builder& builder() const { return *builder_; }

  const ir::Type& type() const { return value_->type; }
  DType dtype() const { return value_->dtype(); }
  const Shape& shape() const { return value_->shape(); }
  int rank() const { return value_->rank(); }
  Dim count() const { return product(shape()); }

  // Everywhere here, an axis may count from the end, and is checked.
  int64_t axis(int64_t axis) const;
  Dim dim(int64_t axis) const;
  // The sizes of the axes from `first` up to `last`, which may be the rank.
  Shape dims(int64_t first, int64_t last) const;

  // A scalar of this one's element type.
  Term like(double number) const;
  Term cast(DType to) const;
  // As float32 where it is a narrower float, so that a formula of several steps rounds only once.
  Term widened() const;

  Term reshape(Shape shape) const;
  // With leading axes of size 1, up to `rank`.
  Term with_rank(int rank) const;
  // A scalar or vector, shaped to broadcast along `axis` of a tensor of this rank.
  Term along(int64_t axis, int rank) const;
  Term squeeze(int64_t axis) const;
  Term unsqueeze(int64_t axis) const;
  Term transpose(Ints perm) const;
  Term move_axis(int64_t from, int64_t to) const;
  Term broadcast(Shape shape) const;
  Term slice(int64_t axis, Dim start, Dim size, Dim step = 1) const;
  // One position of `axis`, which is dropped.
  Term at(int64_t axis, Dim index) const;
  Term reversed(int64_t axis) const;
  Term gather(int64_t axis, Term indices) const;
  // Pads one axis with zeros, or crops it.
  Term pad(int64_t axis, Dim before, Dim after) const;
  // The axes are kept, with size 1.
  Term reduce(Reduction reduction, Ints axes) const;

 private:
  Term with(ir::Value* value) const { return {*builder_, value}; }

  Builder* builder_ = nullptr;
  ir::Value* value_ = nullptr;
};

using Terms = std::vector<Term>;

ir::Values values_of(const Terms& terms);
Terms terms_of(Builder& builder, const ir::Values& values);

// There must be at least one input.
Term make(const ir::Op& op, const Terms& inputs);
Terms make_multiple(const ir::Op& op, const Terms& inputs);

Term map(Fn fn, Term x);
Term map(Fn fn, Term x, Term y);
Term where(Term condition, Term if_true, Term if_false);
Term clip(Term x, double low, double high);
Term concat(const Terms& parts, int64_t axis);
Term matmul(Term a, Term b);

Term operator+(Term x, Term y);
Term operator-(Term x, Term y);
Term operator*(Term x, Term y);
Term operator/(Term x, Term y);
Term operator<(Term x, Term y);
Term operator<=(Term x, Term y);
Term operator&(Term x, Term y);
Term operator-(Term x);
Term operator+(Term x, double y);
Term operator-(Term x, double y);
Term operator*(Term x, double y);
Term operator/(Term x, double y);
Term operator<(Term x, double y);
Term operator>(Term x, double y);
Term operator-(double x, Term y);

template <class T>
Tensor flat_tensor(const std::vector<T>& values) {
  return Tensor::of({std::ssize(values)}, values);
}

int64_t checked_axis(int64_t axis, int64_t rank);
// Checks them, and that none is given twice.
Ints checked_axes(Ints axes, int64_t rank);
// first, first + 1, ..., last - 1
Ints axis_range(int64_t first, int64_t last);
Shape operator+(Shape first, const Shape& second);

}  // namespace ranvier::onnx
