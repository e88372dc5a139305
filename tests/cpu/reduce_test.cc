#include <cmath>

#include "cpu/kernel_cases.h"

namespace ranvier::test {
namespace {

using ir::Reduction;

// Sums of whole numbers are exact in any order, and a mean then rounds once.
testing::AssertionResult reduces(const ir::Reduce& op, const Tensor& x) {
  return matches_reference(op, {x}, {.tolerance = {0, 0x1p-23}, .optimize = false, .kernel = "reduce"});
}

Tensor whole_floats(Random& random, const Extents& shape, bool with_nan = false) {
  Tensor x = random.tensor(DType::Float32, shape, -20, 20);
  for (float& value : std::span(x.as<float>(), x.count())) value = std::round(value);
  if (with_nan) x.as<float>()[random.integer(0, x.count() - 1)] = NAN;
  return x;
}

TEST(ReduceStep, AnyAxes) {
  on_each_target([](Random& random) {
    for (int round = 0; round < 200; ++round) {
      Extents shape = random.shape(random.integer(1, 5), 1, 4);
      shape[random.integer(0, shape.size() - 1)] = random.pick({1, 7, 8, 16, 33, 64, 131, 300});
      ir::Reduce op{random.pick({Reduction::Sum, Reduction::Mean, Reduction::Min, Reduction::Max})};
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (random.chance(0.5) || (op.axes.empty() && axis + 1 == shape.size())) op.axes.push_back(axis);
      }
      ASSERT_TRUE(reduces(op, whole_floats(random, shape, random.chance(0.3))));
    }
  });
}

TEST(ReduceStep, SharesLongAxesAmongThreads) {
  on_each_target([](Random& random) {
    for (const Reduction reduction : {Reduction::Mean, Reduction::Max}) {
      EXPECT_TRUE(reduces({reduction, {1, 2}}, whole_floats(random, {1, 57, 55, 24})));
      EXPECT_TRUE(reduces({reduction, {1, 2}}, whole_floats(random, {2, 7, 7, 1000})));
      EXPECT_TRUE(reduces({reduction, {0}}, whole_floats(random, {100003})));
      EXPECT_TRUE(reduces({reduction, {1}}, whole_floats(random, {301, 203})));
      EXPECT_TRUE(reduces({reduction, {0, 2}}, whole_floats(random, {3001, 11, 3})));
    }
  });
}

TEST(ReduceStep, LongSumsStayAccurate) {
  on_each_target([](Random& random) {
    // One running float32 sum would be off by some 1e-5 of the total.
    const RunOptions options{.tolerance = {0, 2e-6}, .threads = 1, .kernel = "reduce"};
    EXPECT_TRUE(
        matches_reference(ir::Reduce{Reduction::Sum, {0}}, {random.tensor(DType::Float32, {1 << 19}, 1, 2)}, options));
    EXPECT_TRUE(matches_reference(ir::Reduce{Reduction::Sum, {0}}, {random.tensor(DType::Float32, {1 << 17, 3}, 1, 2)},
                                  options));
  });
}

TEST(ReduceStep, IntegersProductsAndEmptyAxes) {
  Random random(4);
  EXPECT_TRUE(reduces({Reduction::Min, {0}}, random.tensor(DType::Int32, {9, 2}, -99, 99)));
  EXPECT_TRUE(reduces({Reduction::Product, {1}}, whole_floats(random, {4, 3})));
  EXPECT_TRUE(reduces({Reduction::Max, {1}}, whole_floats(random, {4, 0})));
}

TEST(ArgReduceStep, FindsTheFirstExtremeOrNan) {
  on_each_target([](Random& random) {
    for (int round = 0; round < 100; ++round) {
      Tensor x =
          whole_floats(random, {random.pick({1, 3, 150}), random.pick({1, 7, 8, 17, 70, 300})}, random.chance(0.3));
      // The lanes beyond a row hold 0, which must not pass for its extreme.
      for (float& value : std::span(x.as<float>(), round % 2 * x.count())) value = std::min(value, 0.0F);
      const ir::ArgReduce op{random.chance(0.8) ? 1 : 0, random.chance(0.5), random.chance(0.2)};
      ASSERT_TRUE(matches_reference(op, {x}, {.kernel = "arg_reduce"}));
    }
  });
}

}  // namespace
}  // namespace ranvier::test
