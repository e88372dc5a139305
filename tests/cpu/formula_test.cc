#include <numeric>

#include "support/graphs.h"

namespace ranvier::test {
namespace {

using namespace ir;

// Sizes on both sides of a vector, a tile and the work that threads share.
Extents awkward_shape(Random& random) {
  Extents shape = random.shape(random.integer(0, 3), 1, 5);
  shape.push_back(random.pick<int64_t>({1, 3, 16, 37, 129, 520, 1500}));
  if (random.chance(0.3)) std::swap(shape[0], shape.back());
  return shape;
}

TEST(Formula, MatchesTheReferenceOnBroadcastAndStridedOperands) {
  Random random(1);
  for (int trial = 0; trial < 150; ++trial) {
    const Extents shape = awkward_shape(random);
    Extents narrow = shape;
    for (int64_t& size : narrow) size = random.chance(0.5) ? 1 : size;
    const int64_t axis = random.integer(0, shape.size() - 1);
    const auto build = [&](Builder& b, const Values& x) {
      Value* reversed = b.slice(x[0], axis, shape[axis] - 1, shape[axis], -1);
      Value* product = b.map(Fn::Mul, {reversed, x[1]});
      Value* test = b.map(Fn::Less, {x[0], x[1]});
      Value* chosen = b.map(Fn::Select, {test, b.map(Fn::Tanh, {product}), number(b, 2)});
      return Values{b.concat({chosen, b.map(Fn::Add, {product, x[0]})}, axis), b.cast(test, DType::Int64)};
    };
    ASSERT_TRUE(matches_reference(build, {random.floats(shape), random.floats(narrow)}, {.kernel = "formula"}));
  }
}

TEST(Copy, TransposesEveryElementSize) {
  Random random(2);
  for (int trial = 0; trial < 200; ++trial) {
    Extents shape = awkward_shape(random);
    shape.push_back(random.pick<int64_t>({2, 3, 70}));
    Ints perm(shape.size());
    std::iota(perm.begin(), perm.end(), 0);
    for (size_t i = 1; i < perm.size(); ++i) std::swap(perm[i], perm[random.integer(0, i)]);
    const DType dtype = random.pick({DType::UInt8, DType::Int16, DType::Float32, DType::Float32, DType::Int64});
    if (element_count(shape) > 100000) continue;
    ASSERT_TRUE(matches_reference(Transpose{perm}, {random.tensor(dtype, shape, 0, 100)}, {.kernel = "copy"}));
  }
}

}  // namespace
}  // namespace ranvier::test
