// The random operations that have no regions.
#include "fuzz/generator.h"

namespace ranvier::test {

using ir::Fn;

Item Generator::map() {
  const Item x = pick();
  switch (random_.integer(0, 5)) {
    case 0: return x.with(b_.map(random_.pick({Fn::Neg, Fn::Abs, Fn::Relu, Fn::Sign}), {x.value}));
    case 1: return x.with(b_.cast(x.value, random_.pick({DType::Float32, DType::Float32, DType::Int32, DType::Int64})));
    case 2: {
      const Item y = partner(x);
      ir::Value* test = b_.map(random_.pick({Fn::Less, Fn::LessEqual, Fn::Equal}), {partner(x).value, x.value});
      return {b_.map(Fn::Select, {test, x.value, y.value}), x.longest, std::max(x.largest, y.largest)};
    }
    default: break;
  }
  const Item y = partner(x);
  const Fn fn = random_.pick({Fn::Add, Fn::Add, Fn::Sub, Fn::Mul, Fn::Min, Fn::Max});
  ir::Value* result = random_.chance(0.5) ? b_.map(fn, {x.value, y.value}) : b_.map(fn, {y.value, x.value});
  return {result, x.longest, fn == Fn::Mul ? x.largest * y.largest : x.largest + y.largest};
}

Item Generator::rearrange() {
  const Item x = pick(2);
  Shape shape = x->shape();
  const int64_t axis = random_.integer(0, x->rank() - 2);
  switch (random_.integer(0, 5)) {
    case 0:
      shape[axis] = shape[axis] * shape[axis + 1];
      shape.erase(shape.begin() + axis + 1);
      return {b_.reshape(x.value, shape), x.longest * x.longest, x.largest};
    case 1: std::swap(shape[axis], shape.back()); return x.with(b_.reshape(x.value, shape));
    case 2:
      shape.insert(shape.begin() + axis, small_size());
      return x.with(b_.broadcast(b_.unsqueeze(x.value, axis), shape));
    default: return x.with(b_.move_axis(x.value, axis_of(x), axis_of(x)));
  }
}

Item Generator::slice() {
  const Item x = pick(1);
  const int64_t axis = axis_of(x);
  const Dim size = x->dim(axis);
  const Dim skipped = min(random_.chance(0.7) ? random_.integer(0, 1) : small_size(), size);
  const int64_t step = random_.pick({1, 1, 2, -1, -2});
  return x.with(
      b_.slice(x.value, axis, step > 0 ? skipped : size - 1 - skipped, ceil_div(size - skipped, std::abs(step)), step));
}

Item Generator::concat() {
  Item result = pick(1);
  const int64_t axis = axis_of(result);
  Shape shape = result->shape();
  ir::Values parts{result.value};
  for (int64_t more = random_.integer(1, 2); more > 0; --more) {
    Item part = with_rank(pick(), result->rank());
    shape[axis] = part->dim(axis);
    part = fitted(part, result->dtype(), shape);
    parts.insert(parts.begin() + random_.integer(0, std::ssize(parts)), part.value);
    result = {result.value, result.longest + part.longest, std::max(result.largest, part.largest)};
  }
  return result.with(b_.concat(parts, axis));
}

Item Generator::pad() {
  const Item x = pick(1);
  const int64_t axis = axis_of(x);
  ir::Pad pad{static_cast<ir::PadMode>(random_.integer(0, 3)), Dims(x->rank(), 0), Dims(x->rank(), 0)};
  const Dim any = pad.mode == ir::PadMode::Constant ? 1 : less(0, x->dim(axis));
  pad.before[axis] = any * small_size();
  pad.after[axis] = random_.chance(0.3) ? -less(1, x->dim(axis)) : any;
  return {b_.add(pad, {x.value, constant(x->dtype(), {}).value}), x.longest + 5, x.largest + 2};
}

Item Generator::reduce() {
  const Item x = pick(1);
  const int64_t axis = axis_of(x);
  switch (random_.integer(0, 3)) {
    case 0: return {b_.add(ir::Cumulate{ir::Reduction::Sum, axis}, {x.value}), x.longest, x.largest * x.longest};
    case 1: return x.with(b_.add(ir::TopK{axis, min(small_size(), x->dim(axis))}, {x.value}));
    default: break;
  }
  Ints axes;
  for (int i = 0; i < x->rank(); ++i) {
    if (i == axis || random_.chance(0.25)) axes.push_back(i);
  }
  ir::Value* result = b_.reduce(random_.pick({ir::Reduction::Sum, ir::Reduction::Max}), x.value, axes);
  // The maximum of nothing is the lowest number there is.
  return {b_.map(Fn::Max, {result, b_.integer(x->dtype(), -kLargest)}), x.longest, INT32_MAX};
}

Item Generator::index() {
  Item x = pick(1);
  const int64_t axis = axis_of(x);
  if (random_.chance(0.5)) {
    ir::Value* wanted = b_.cast(fitted(pick(), DType::Int32, {x->dim(axis)}).value, DType::Bool);
    return x.with(b_.add(ir::Gather{axis}, {x.value, b_.squeeze(b_.add(ir::NonZero{}, {wanted}), 1)}));
  }
  Shape shape = x->shape();
  shape[axis] = max(shape[axis], 1);
  x = fitted(x, x->dtype(), shape);
  const Item source = random_.chance(0.5) ? with_rank(pick(), 1) : x.with(b_.size(small_size() - 2));
  ir::Value* indices = b_.map(Fn::Rem, {b_.cast(source.value, DType::Int64), b_.size(shape[axis])});
  if (random_.chance(0.3)) {
    indices = fitted(x.with(indices), DType::Int64, with_size(shape, axis, small_size())).value;
    indices = b_.map(Fn::Rem, {indices, b_.size(shape[axis])});
    ir::Value* taken = b_.add(ir::GatherElements{axis}, {x.value, indices});
    return {b_.add(ir::ScatterElements{axis, ir::Combine::Sum}, {x.value, indices, taken}), x.longest, 5 * x.largest};
  }
  return {b_.add(ir::Gather{axis}, {x.value, indices}), std::max(x.longest, source.longest), x.largest};
}

// Sizes as data.
Item Generator::count() {
  const Item x = pick(1);
  if (random_.chance(0.4)) return {b_.add(ir::Iota{x->dim(axis_of(x))}, {}), x.longest, x.longest};
  Dims values = x->shape();
  values.push_back(small_size());
  ir::Value* sizes = b_.sizes(values);
  const Fn fn = random_.pick({Fn::Sub, Fn::Mul, Fn::Div, Fn::Mod, Fn::Rem, Fn::Min});
  sizes = b_.map(fn, {b_.map(Fn::Sub, {sizes, b_.size(small_size())}), b_.size(small_size() - random_.integer(0, 1))});
  return {sizes, 5, 4 * x.longest + 16};
}

}  // namespace ranvier::test
