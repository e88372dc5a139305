#include <numeric>

#include "base/error.h"
#include "base/numeric.h"
#include "builder/builder.h"

namespace ranvier {

using namespace ir;

namespace {

int64_t checked_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail<ShapeError>("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace

Value* Builder::constant(Tensor tensor) { return add(Constant{std::move(tensor)}, {}); }

Value* Builder::scalar(DType dtype, double value) {
  Tensor tensor = Tensor::zeros(dtype, {});
  set_element(tensor, 0, value);
  return constant(std::move(tensor));
}

Value* Builder::integer(DType dtype, int64_t value) {
  Tensor tensor = Tensor::zeros(dtype, {});
  set_integer_element(tensor, 0, value);
  return constant(std::move(tensor));
}

Value* Builder::sizes(const Dims& values) {
  return add(Sizes{DType::Int64, {static_cast<int64_t>(values.size())}, values}, {});
}

Value* Builder::size(Dim value) { return add(Sizes{DType::Int64, {}, {value}}, {}); }
Value* Builder::map(Fn fn, const Values& operands) { return add(Map{fn}, operands); }
Value* Builder::cast(Value* x, DType to) { return x->dtype() == to ? x : add(Map{Fn::Cast, to}, {x}); }
Value* Builder::reshape(Value* x, Shape shape) { return add(Reshape{std::move(shape)}, {x}); }
Value* Builder::transpose(Value* x, Ints perm) { return add(Transpose{std::move(perm)}, {x}); }
Value* Builder::broadcast(Value* x, Shape shape) { return add(Broadcast{std::move(shape)}, {x}); }
Value* Builder::reduce(Reduction reduction, Value* x, Ints axes) {
  return add(Reduce{reduction, std::move(axes)}, {x});
}
Value* Builder::matmul(Value* a, Value* b) { return add(MatMul{}, {a, b}); }
Value* Builder::zeros(DType dtype, Shape shape) {
  return broadcast(constant(Tensor::zeros(dtype, {})), std::move(shape));
}

Value* Builder::concat(const Values& parts, int64_t axis) {
  return add(Concat{parts.empty() ? 0 : checked_axis(axis, parts[0]->rank())}, parts);
}

Value* Builder::move_axis(Value* x, int64_t from, int64_t to) {
  from = checked_axis(from, x->rank());
  Ints perm(x->rank());
  std::iota(perm.begin(), perm.end(), 0);
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + checked_axis(to, x->rank()), from);
  return transpose(x, std::move(perm));
}

Value* Builder::slice(Value* x, int64_t axis, Dim start, Dim size, Dim step) {
  axis = checked_axis(axis, x->rank());
  Slice slice{Dims(x->rank(), 0), x->shape(), Dims(x->rank(), 1)};
  slice.starts[axis] = start;
  slice.sizes[axis] = size;
  slice.steps[axis] = step;
  return add(std::move(slice), {x});
}

Value* Builder::squeeze(Value* x, int64_t axis) {
  axis = checked_axis(axis, x->rank());
  require(equal(x->dim(axis), 1), "axis {} cannot be squeezed, since its size is {} and not 1", {axis, x->dim(axis)});
  Shape shape = x->shape();
  shape.erase(shape.begin() + axis);
  return reshape(x, std::move(shape));
}

Value* Builder::unsqueeze(Value* x, int64_t axis) {
  Shape shape = x->shape();
  shape.insert(shape.begin() + checked_axis(axis, x->rank() + 1), 1);
  return reshape(x, std::move(shape));
}

}  // namespace ranvier
