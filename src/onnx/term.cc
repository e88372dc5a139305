#include "onnx/term.h"

#include <numeric>

#include "base/error.h"

namespace ranvier::onnx {

int64_t checked_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail<ShapeError>("axis {} is out of range for a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints checked_axes(Ints axes, int64_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = checked_axis(*axis, rank);
    if (std::find(axes.begin(), axis, *axis) != axis) fail<ShapeError>("axis {} is given twice", *axis);
  }
  return axes;
}

Ints axis_range(int64_t first, int64_t last) {
  Ints axes(std::max<int64_t>(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape operator+(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

int64_t Term::axis(int64_t axis) const { return checked_axis(axis, rank()); }
Dim Term::dim(int64_t axis) const { return shape()[this->axis(axis)]; }

Shape Term::dims(int64_t first, int64_t last) const {
  if (first < 0) first += rank();
  if (last < 0) last += rank();
  if (first < 0 || first > last || last > rank()) fail<ShapeError>("the shape {} has too few axes", to_string(shape()));
  return {shape().begin() + first, shape().begin() + last};
}

Term Term::like(double number) const { return with(builder_->scalar(dtype(), number)); }
Term Term::cast(DType to) const { return with(builder_->cast(value_, to)); }
Term Term::widened() const { return is_float(dtype()) && bits_of(dtype()) < 32 ? cast(DType::Float32) : *this; }

Term Term::reshape(Shape shape) const { return with(builder_->reshape(value_, std::move(shape))); }
Term Term::with_rank(int rank) const {
  return rank > this->rank() ? reshape(Shape(rank - this->rank(), 1) + shape()) : *this;
}

Term Term::along(int64_t axis, int rank) const {
  if (count() == 1) return reshape({});
  return reshape(Shape{count()} + Shape(rank - checked_axis(axis, rank) - 1, 1));
}

Term Term::squeeze(int64_t axis) const { return with(builder_->squeeze(value_, axis)); }
Term Term::unsqueeze(int64_t axis) const { return with(builder_->unsqueeze(value_, axis)); }
Term Term::transpose(Ints perm) const { return with(builder_->transpose(value_, std::move(perm))); }
Term Term::move_axis(int64_t from, int64_t to) const { return with(builder_->move_axis(value_, from, to)); }
Term Term::broadcast(Shape shape) const { return with(builder_->broadcast(value_, std::move(shape))); }

Term Term::slice(int64_t axis, Dim start, Dim size, Dim step) const {
  return with(builder_->slice(value_, axis, start, size, step));
}

Term Term::at(int64_t axis, Dim index) const { return slice(axis, index, 1).squeeze(axis); }
Term Term::reversed(int64_t axis) const { return slice(axis, max(dim(axis) - 1, 0), dim(axis), -1); }
Term Term::gather(int64_t axis, Term indices) const { return make(ir::Gather{this->axis(axis)}, {*this, indices}); }

Term Term::pad(int64_t axis, Dim before, Dim after) const {
  ir::Pad pad{ir::PadMode::Constant, Dims(rank(), 0), Dims(rank(), 0)};
  pad.before[this->axis(axis)] = before;
  pad.after[this->axis(axis)] = after;
  return make(std::move(pad), {*this, with(builder_->zeros(dtype(), {}))});
}

Term Term::reduce(Reduction reduction, Ints axes) const {
  if (axes.empty()) return *this;
  axes = checked_axes(std::move(axes), rank());
  std::sort(axes.begin(), axes.end());
  return with(builder_->reduce(reduction, value_, std::move(axes)));
}

ir::Values values_of(const Terms& terms) {
  ir::Values values;
  for (const Term term : terms) values.push_back(term.value());
  return values;
}

Terms terms_of(Builder& builder, const ir::Values& values) {
  Terms terms;
  for (ir::Value* value : values) terms.emplace_back(builder, value);
  return terms;
}

Term make(const ir::Op& op, const Terms& inputs) { return make_multiple(op, inputs).at(0); }

Terms make_multiple(const ir::Op& op, const Terms& inputs) {
  Builder& builder = inputs.at(0).builder();
  return terms_of(builder, builder.add_multiple(op, values_of(inputs)));
}

Term map(Fn fn, Term x) { return make(ir::Map{fn}, {x}); }
Term map(Fn fn, Term x, Term y) { return make(ir::Map{fn}, {x, y}); }

Term where(Term condition, Term if_true, Term if_false) {
  return make(ir::Map{Fn::Select}, {condition, if_true, if_false});
}

Term clip(Term x, double low, double high) { return make(ir::Map{Fn::Clip}, {x, x.like(low), x.like(high)}); }
Term concat(const Terms& parts, int64_t axis) { return make(ir::Concat{parts.at(0).axis(axis)}, parts); }
Term matmul(Term a, Term b) { return make(ir::MatMul{}, {a, b}); }

Term operator+(Term x, Term y) { return map(Fn::Add, x, y); }
Term operator-(Term x, Term y) { return map(Fn::Sub, x, y); }
Term operator*(Term x, Term y) { return map(Fn::Mul, x, y); }
Term operator/(Term x, Term y) { return map(Fn::Div, x, y); }
Term operator<(Term x, Term y) { return map(Fn::Less, x, y); }
Term operator<=(Term x, Term y) { return map(Fn::LessEqual, x, y); }
Term operator&(Term x, Term y) { return map(Fn::And, x, y); }
Term operator-(Term x) { return map(Fn::Neg, x); }
Term operator+(Term x, double y) { return x + x.like(y); }
Term operator-(Term x, double y) { return x - x.like(y); }
Term operator*(Term x, double y) { return y == 1 ? x : x * x.like(y); }
Term operator/(Term x, double y) { return y == 1 ? x : x / x.like(y); }
Term operator<(Term x, double y) { return x < x.like(y); }
Term operator>(Term x, double y) { return x.like(y) < x; }
Term operator-(double x, Term y) { return y.like(x) - y; }

}  // namespace ranvier::onnx
