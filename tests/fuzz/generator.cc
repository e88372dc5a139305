#include "fuzz/generator.h"

#include "base/numeric.h"

namespace ranvier::test {

using ir::Fn;

Generator::Generator(Builder& builder, uint64_t seed, std::vector<Item> items)
    : b_(builder), random_(seed), pool_(std::move(items)) {}

ir::Values Generator::generate(int count, bool may_fail) {
  may_fail_ = may_fail;
  grow(count);
  ir::Values results{pool_.back().value};
  for (int64_t more = random_.integer(0, 1 + count / 2); more > 0; --more) results.push_back(pick().value);
  if (random_.chance(0.5)) results.push_back(rounding_layer());
  return results;
}

void Generator::grow(int count) {
  using G = Generator;
  for (int i = 0; i < count; ++i) {
    if (depth_ < 3 && random_.chance(0.25 / (1 + depth_))) {
      random_.chance(0.35) ? branch() : loop();
      continue;
    }
    const auto operation = random_.pick({&G::map, &G::map, &G::map, &G::rearrange, &G::rearrange, &G::slice, &G::concat,
                                         &G::pad, &G::reduce, &G::product, &G::product, &G::convolve, &G::index,
                                         &G::count, &G::guarded, &G::heads, &G::resample});
    pool_.push_back(tamed((this->*operation)()));
  }
}

Item Generator::tamed(Item item) {
  if (item->rank() > kHighestRank) item = with_rank(item, kHighestRank);
  if (item.longest > kLongest) item = cropped(item, 6);
  if (item.largest <= kLargest) return item;
  const auto number = [&](int64_t value) { return b_.integer(item->dtype(), value); };
  item.value = random_.chance(0.5) ? b_.map(Fn::Clip, {item.value, number(-9), number(9)})
                                   : b_.map(Fn::Rem, {item.value, number(10)});
  item.largest = 9;
  return item;
}

Item Generator::cropped(Item item, int64_t longest) {
  for (int axis = 0; axis < item->rank(); ++axis) {
    const Dim size = min(item->dim(axis), longest);
    item.value = b_.slice(item.value, axis, random_.chance(0.5) ? 0 : item->dim(axis) - size, size);
  }
  item.longest = longest;
  return item;
}

// The latest items are the likeliest, which makes chains.
Item Generator::pick(int least_rank) {
  const int64_t last = std::ssize(pool_) - 1;
  const Item item = pool_[last - random_.integer(0, random_.chance(0.6) ? std::min<int64_t>(last, 1) : last)];
  return with_rank(item, std::max(least_rank, item->rank()));
}

Item Generator::constant(DType dtype, const Extents& shape) {
  return {b_.constant(converted(random_.tensor(DType::Int32, shape, -2, 2), dtype)), 5, 2};
}

Item Generator::with_rank(Item item, int rank) {
  while (item->rank() < rank) item.value = b_.unsqueeze(item.value, random_.integer(0, item->rank()));
  while (item->rank() > rank) {
    item.value = b_.squeeze(fitted(item, item->dtype(), with_size(item->shape(), 0, 1)).value, 0);
  }
  return item;
}

// Crops and pads, which Builder leaves out where the sizes are the same already.
Item Generator::fitted(Item item, DType dtype, const Shape& shape) {
  item = with_rank(item, static_cast<int>(shape.size()));
  ir::Value* x = b_.cast(item.value, dtype);
  ir::Pad pad{ir::PadMode::Constant, Dims(shape.size(), 0), {}};
  for (int axis = 0; axis < x->rank(); ++axis) {
    x = b_.slice(x, axis, 0, min(x->dim(axis), shape[axis]));
    pad.after.push_back(shape[axis] - x->dim(axis));
  }
  x = b_.reshape(b_.add(pad, {x, b_.integer(dtype, 1)}), shape);
  return {x, item.longest, std::max<int64_t>(item.largest, 1)};
}

// Something that broadcasts to the item's shape.
Item Generator::partner(const Item& item) {
  if (random_.chance(0.2)) return constant(item->dtype(), {});
  if (random_.chance(0.15)) return item.with(b_.map(random_.pick({Fn::Abs, Fn::Sign}), {item.value}));
  Shape shape = item->shape();
  if (random_.chance(0.3)) {
    shape.erase(shape.begin(), shape.begin() + random_.integer(0, item->rank()));
    for (Dim& size : shape) size = random_.chance(0.4) ? 1 : size;
  }
  // A size that is 1 on some runs and the item's on others.
  if (!shape.empty() && random_.chance(0.1)) shape.back() = select(less(small_size(), 2), 1, shape.back());
  return fitted(pick(), item->dtype(), shape);
}

// From 0 to 4.
Dim Generator::small_size() {
  switch (random_.integer(0, turns_.empty() ? 3 : 5)) {
    case 0:
    case 1: return random_.pick({0, 1, 1, 2, 2, 3, 3, 4});
    case 2: return min(pick(1)->dim(-1), 4);
    case 3: return b_.read_sizes(b_.map(Fn::Mod, {total(pick()), b_.size(5)}), {0, 4})[0];
    default: return floor_mod(turns_[random_.integer(0, std::ssize(turns_) - 1)] + 1, random_.integer(2, 5));
  }
}

// The sum of all elements, as an int64 scalar.
ir::Value* Generator::total(const Item& item) {
  ir::Value* flat = b_.reshape(item.value, {ranvier::product(item->shape())});
  return b_.cast(b_.reshape(b_.reduce(ir::Reduction::Sum, flat, {0}), {}), DType::Int64);
}

}  // namespace ranvier::test
