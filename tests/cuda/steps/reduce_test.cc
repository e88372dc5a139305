#include <cmath>

#include "base/numeric.h"
#include "cuda/steps/cases.h"

namespace ranvier::test {
namespace {

using ir::Reduction;

Tensor with_nan(Random& random, const Tensor& x) {
  if (random.chance(0.3)) set_element(x, random.integer(0, x.count() - 1), NAN);
  return x;
}

TEST(ReduceStep, AnyAxes) {
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    Extents shape = random.shape(random.integer(1, 4), 2, 4);
    shape[random.integer(0, shape.size() - 1)] = random.pick({2, 7, 8, 33, 131});
    ir::Reduce op{random.pick({Reduction::Sum, Reduction::Mean, Reduction::Max})};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (random.chance(0.5) || (op.axes.empty() && axis + 1 == shape.size())) op.axes.push_back(axis);
    }
    ASSERT_TRUE(matches_in_any_order(op, {with_nan(random, whole_numbers(random, DType::Float32, shape))},
                                     expecting("reduce")));
  }
}

TEST(ReduceStep, SharesLongAxesAmongBlocksAndStaysAccurate) {
  Random random(2);
  EXPECT_TRUE(matches_in_any_order(ir::Reduce{Reduction::Sum, {0}}, {random.tensor(DType::Float32, {200003}, 1, 2)},
                                   expecting("reduce")));
  EXPECT_TRUE(
      matches_in_any_order(ir::Reduce{Reduction::Mean, {1, 2}}, {random.floats({1, 57, 55, 24})}, expecting("reduce")));
  EXPECT_TRUE(
      matches_in_any_order(ir::ArgReduce{0}, {whole_numbers(random, DType::Float32, {50001})}, exactly("arg_reduce")));
}

TEST(ReduceStep, OtherTypesAndEmptyAxes) {
  Random random(3);
  // The sum is far beyond float16, and beyond int8.
  EXPECT_TRUE(gpu_matches_reference(ir::Reduce{Reduction::Mean, {1}},
                                    {random.tensor(DType::Float16, {3, 500}, 900, 1000)},
                                    expecting("reduce", DType::Float16)));
  EXPECT_TRUE(gpu_matches_reference(ir::Reduce{Reduction::Mean, {1}}, {random.tensor(DType::Int8, {3, 50}, -120, 20)},
                                    exactly("reduce")));
  EXPECT_TRUE(gpu_matches_reference(ir::Reduce{Reduction::Product, {0}}, {random.tensor(DType::Int64, {30, 2}, 1, 99)},
                                    exactly("reduce")));
  EXPECT_TRUE(
      gpu_matches_reference(ir::Reduce{Reduction::Min, {1}}, {random.tensor(DType::Bool, {9, 2})}, exactly("reduce")));
  EXPECT_TRUE(
      gpu_matches_reference(ir::Reduce{Reduction::Max, {1}}, {Tensor::zeros(DType::Int16, {4, 0})}, exactly("reduce")));
  EXPECT_TRUE(gpu_matches_reference(ir::Reduce{Reduction::Mean, {0}}, {random.floats({0, 3})}, exactly("reduce")));
}

TEST(ArgReduceStep, FindsTheFirstOrLastExtremeOrNan) {
  Random random(4);
  for (int round = 0; round < 30; ++round) {
    const Tensor x = whole_numbers(random, DType::Float32, {random.pick({2, 3, 50}), random.pick({2, 7, 8, 70})}, 5);
    const bool flipped = round % 2 == 1;
    ASSERT_TRUE(matches_in_any_order(ir::ArgReduce{random.integer(0, 1), !flipped, flipped}, {with_nan(random, x)},
                                     exactly("arg_reduce")));
  }
}

TEST(CumulateStep, ByThreadsAndByBlocks) {
  Random random(5);
  for (int round = 0; round < 30; ++round) {
    const Extents shape{random.integer(1, 2), round == 0 ? 9001 : random.pick({2, 5, 33, 200}), random.pick({1, 1, 3})};
    const ir::Cumulate op{round % 3 == 2 ? Reduction::Product : Reduction::Sum, 1, random.chance(0.5),
                          random.chance(0.5)};
    const Tensor x =
        round % 3 == 2 ? random.tensor(DType::Int64, shape, 1, 3) : whole_numbers(random, DType::Float32, shape);
    ASSERT_TRUE(matches_in_any_order(op, {x}, exactly("cumulate")));
  }
}

TEST(SoftmaxStep, AnyAxisAndLength) {
  Random random(6);
  for (const Extents& shape : {Extents{3, 2, 1}, {5, 197, 1}, {2, 1000, 1}, {1, 20001, 1}, {2, 21, 40}, {2, 50, 3}}) {
    const Tensor x = random.tensor(DType::Float32, shape, -20, 100);
    x.as<float>()[0] = -INFINITY;
    EXPECT_TRUE(matches_in_any_order(ir::Softmax{1}, {x}, expecting("softmax")));
    EXPECT_TRUE(gpu_matches_reference(ir::Softmax{1, true}, {converted(x, DType::Float16)},
                                      expecting("softmax", DType::Float16)));
  }
  const Tensor odd = tensor_of(DType::Float32, {3, 2}, {-INFINITY, -INFINITY, NAN, 1, INFINITY, 1});
  EXPECT_TRUE(gpu_matches_reference(ir::Softmax{1}, {odd}, expecting("softmax")));
}

TEST(SoftmaxStep, KeepsALogarithmThatIsNearlyZero) {
  auto options = expecting("softmax");
  options.tolerance = {0, 1e-5};
  const Tensor x = tensor_of(DType::Float32, {2, 3}, {20, 0, -1, 3, 3, -30});
  EXPECT_TRUE(gpu_matches_reference(ir::Softmax{1, true}, {x}, options));
}

TEST(NormalizeStep, KeepsItsStatisticsWide) {
  Random random(7);
  for (const int64_t width : {2, 31, 768, 17000}) {
    EXPECT_TRUE(matches_in_any_order(ir::Normalize{1e-5},
                                     {random.floats({3, width}), random.floats({width}), random.floats({width})},
                                     expecting("normalize", DType::Float32, 16)));
    // The squares are far beyond float16.
    EXPECT_TRUE(gpu_matches_reference(ir::Normalize{1e-5, false},
                                      {random.tensor(DType::Float16, {2, width}, -9000, 9000)},
                                      expecting("normalize", DType::Float16)));
  }
}

}  // namespace
}  // namespace ranvier::test
