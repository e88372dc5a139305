#include <gmock/gmock.h>

#include <cmath>

#include "cuda/steps/cases.h"

namespace ranvier::test {
namespace {

TEST(TopKStep, TiesGoToTheLowerPosition) {
  Random random(1);
  const std::pair<int64_t, int64_t> lengths_and_counts[] = {{2, 1},     {9, 9},     {100, 5},    {1000, 1},
                                                            {1000, 70}, {700, 700}, {5000, 1100}};
  for (const auto& [length, k] : lengths_and_counts) {
    const Extents shape{random.integer(1, 2), length, random.integer(1, 2)};
    const Tensor x = k % 2 == 0 ? random.floats(shape) : whole_numbers(random, DType::Float32, shape, 3);
    x.as<float>()[0] = -0.0F;
    x.as<float>()[1] = NAN;
    EXPECT_TRUE(matches_in_any_order(ir::TopK{1, k, random.chance(0.5)}, {x}, exactly("top_k")));
  }
  EXPECT_TRUE(
      matches_in_any_order(ir::TopK{0, 9}, {random.tensor(DType::Int64, {400}, -1e15, 1e15)}, exactly("top_k")));
}

TEST(NonZeroStep, KeepsTheOrder) {
  Random random(2);
  for (const Extents& shape : {Extents{}, {0, 3}, {1}, {7, 3, 5}, {2000}}) {
    EXPECT_TRUE(matches_in_any_order(ir::NonZero{}, {random.tensor(DType::Bool, shape)}, exactly("")));
  }
  EXPECT_TRUE(gpu_matches_reference(ir::NonZero{}, {Tensor::zeros(DType::Bool, {300})}, exactly("non_zero")));
}

Data boxes_and_scores(Random& random, const Extents& scores, int64_t limit, float overlap) {
  return {random.tensor(DType::Float32, {scores[0], scores[2], 4}, 0, 4), whole_numbers(random, DType::Float32, scores),
          Tensor::of<int64_t>({}, {limit}), Tensor::of<float>({}, {overlap}), Tensor::of<float>({}, {-5})};
}

TEST(SuppressStep, KeepsWhatTheReferenceKeeps) {
  Random random(3);
  for (const Extents& scores : {Extents{1, 1, 0}, {1, 1, 1}, {2, 3, 20}, {1, 2, 300}, {1, 1, 1500}}) {
    for (const int64_t limit : {0, 3, 1000}) {
      const ir::SuppressBoxes op{random.chance(0.5), random.chance(0.5)};
      EXPECT_TRUE(matches_in_any_order(op, boxes_and_scores(random, scores, limit, 0.2F), exactly("suppress_boxes")));
    }
  }
  EXPECT_THAT(fault_of(ir::SuppressBoxes{}, boxes_and_scores(random, {1, 1, 3}, 2, 1.5F)),
              testing::HasSubstr("the overlap threshold is 1.5"));
}

}  // namespace
}  // namespace ranvier::test
