// Random layers of neural networks, in the spellings that passes look for.
#include "fuzz/generator.h"

namespace ranvier::test {

using ir::Fn;

Item Generator::product() {
  Item x = pick(2);
  const int64_t width = random_.integer(1, 5);
  Shape shape = x->shape();
  Item weights;
  if (random_.chance(0.3)) {
    std::swap(shape[x->rank() - 2], shape.back());
    weights = fitted(pick(), DType::Float32, shape);
    x.value = b_.cast(x.value, DType::Float32);
  } else {
    shape.back() = random_.integer(1, 5);
    x = fitted(x, DType::Float32, shape);
    if (random_.chance(0.3)) x.value = b_.concat({x.value, fitted(pick(), DType::Float32, shape).value}, -1);
    weights = constant(DType::Float32, {x->dim(-1).constant(), width});
  }
  Item result{b_.matmul(x.value, weights.value), std::max<int64_t>(x.longest, 5), INT32_MAX};
  if (random_.chance(0.5)) {
    const Item terms = fitted(constant(DType::Float32, {width}), DType::Float32, {result->dim(-1)});
    result.value = b_.map(random_.pick({Fn::Add, Fn::Add, Fn::Mul}), {result.value, terms.value});
  }
  if (random_.chance(0.3)) result.value = b_.map(Fn::Add, {result.value, partner(result).value});
  if (random_.chance(0.3)) result.value = b_.map(Fn::Relu, {result.value});
  return result;
}

// Channels-first outside, as the importer writes it.
Item Generator::convolve() {
  Item x = pick(3);
  const size_t axes = x->rank() - 2;
  const int64_t groups = random_.integer(1, 2);
  Extents filters{groups * random_.integer(1, 2), random_.integer(1, 2)};
  Shape shape = x->shape();
  shape[1] = filters[1] * groups;
  ir::Window window{{}, Ints(axes, 1)};
  for (size_t axis = 0; axis < axes; ++axis) {
    filters.push_back(random_.integer(1, 3));
    window.strides.push_back(random_.integer(1, 2));
    window.before.emplace_back(random_.integer(0, 1));
    window.after.emplace_back(filters.back() - window.before.back().constant());
  }
  ir::Value* image = b_.move_axis(fitted(x, DType::Float32, shape).value, 1, -1);
  image = b_.add(ir::Conv{window, groups}, {image, constant(DType::Float32, filters).value});
  return {b_.move_axis(image, -1, 1), x.longest + 4, INT32_MAX};
}

// Some products of one input, each split into heads.
Item Generator::heads() {
  Item x = pick(2);
  const int64_t depth = random_.integer(1, 4);
  const int64_t last = x->rank() - 1;
  x = fitted(x, DType::Float32, with_size(x->shape(), last, depth));
  const bool flattens = random_.chance(0.4);
  Shape split = with_size(x->shape(), last, 2);
  split.emplace_back(2);
  ir::Value* sum = nullptr;
  for (int64_t more = random_.integer(1, 3); more > 0; --more) {
    ir::Value* y = flattens ? b_.reshape(x.value, {ranvier::product(with_size(x->shape(), last, 1)), depth}) : x.value;
    y = b_.matmul(y, constant(DType::Float32, {depth, 4}).value);
    if (random_.chance(0.6)) y = b_.map(Fn::Add, {y, constant(DType::Float32, {4}).value});
    y = b_.reshape(b_.reshape(y, with_size(x->shape(), last, 4)), split);
    if (random_.chance(0.3)) y = b_.move_axis(y, -1, -2);
    sum = sum != nullptr ? b_.map(Fn::Sub, {sum, y}) : y;
  }
  return {sum, x.longest + 2, INT32_MAX};
}

// Pooling or resizing of a channels-first image.
Item Generator::resample() {
  const Item x = pick(3);
  ir::Value* image = b_.move_axis(b_.cast(x.value, DType::Float32), 1, -1);
  const int64_t axes = x->rank() - 2;
  ir::Pool pool{random_.pick({ir::Pooling::Max, ir::Pooling::Sum}), {}, {{}, Ints(axes, 1)}};
  ir::Resize resize;
  for (int64_t axis = 1; axis <= axes; ++axis) {
    pool.kernel.push_back(random_.integer(2, 3));
    pool.window.strides.push_back(random_.integer(1, 2));
    pool.window.before.emplace_back(random_.integer(0, 1));
    pool.window.after.emplace_back(pool.kernel.back() - 1);
    pool.sizes.push_back(ceil_div(image->dim(axis), pool.window.strides.back()));
    resize.axes.push_back(axis);
    resize.sizes.push_back(ceil_div(image->dim(axis) * random_.integer(1, 4), 2));
  }
  image = random_.chance(0.5)
              ? b_.add(pool, {image})
              : b_.add(resize, {image, b_.zeros(DType::Float32, {axes}), b_.zeros(DType::Float32, {2, axes})});
  return {b_.move_axis(image, -1, 1), 2 * x.longest, 9 * x.largest};
}

ir::Value* Generator::rounding_layer() {
  ir::Value* x = b_.cast(pick(2).value, DType::Float32);
  const int64_t last = x->rank() - 1;
  const auto number = [&](double value) { return b_.scalar(DType::Float32, value); };
  const auto other = [&](const Shape& shape) { return fitted(pick(), DType::Float32, shape).value; };
  const int64_t axis = random_.chance(0.7) ? last : random_.integer(0, last);
  const auto over_axis = [&](ir::Reduction reduction, ir::Value* value) { return b_.reduce(reduction, value, {axis}); };
  switch (random_.integer(0, 3)) {
    case 0: return b_.map(Fn::Mul, {x, b_.map(Fn::Sigmoid, {x})});
    case 1: {
      ir::Value* powers = b_.map(Fn::Exp, {b_.map(Fn::Sub, {x, over_axis(ir::Reduction::Max, x)})});
      return b_.map(Fn::Div, {powers, over_axis(ir::Reduction::Sum, powers)});
    }
    case 2: {
      ir::Value* offsets = random_.chance(0.7) ? b_.map(Fn::Sub, {x, over_axis(ir::Reduction::Mean, x)}) : x;
      ir::Value* variance = over_axis(ir::Reduction::Mean, b_.map(Fn::Mul, {offsets, offsets}));
      return b_.map(Fn::Mul, {b_.map(Fn::Div, {offsets, b_.map(Fn::Sqrt, {b_.map(Fn::Add, {variance, number(0.5)})})}),
                              number(3)});
    }
    default: break;
  }
  const Shape keys = with_size(x->shape(), last - 1, pick(1)->dim(0));
  ir::Value* scores = b_.map(Fn::Mul, {b_.matmul(x, b_.move_axis(other(keys), -1, -2)), number(0.25)});
  if (random_.chance(0.5)) scores = b_.map(Fn::Add, {scores, partner({scores, kLongest, kLargest}).value});
  return b_.matmul(b_.add(ir::Softmax{last}, {scores}), other(keys));
}

}  // namespace ranvier::test
