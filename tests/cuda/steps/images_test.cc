#include <gmock/gmock.h>

#include <cmath>

#include "cuda/steps/cases.h"

namespace ranvier::test {
namespace {

using ir::Interpolation;
using ir::Pooling;

TEST(PoolStep, AnyWindow) {
  Random random(1);
  const std::tuple<DType, Pooling, Ints> cases[] = {{DType::Float32, Pooling::Max, {3, 3}},
                                                    {DType::Float16, Pooling::Mean, {4, 5}},
                                                    {DType::Float32, Pooling::MeanPadded, {11}},
                                                    {DType::Int8, Pooling::ArgMax, {2, 2, 2}}};
  for (const auto& [dtype, pooling, kernel] : cases) {
    for (int round = 0; round < 10; ++round) {
      ir::Pool op{pooling, kernel, some_window(random, std::ssize(kernel), 2)};
      Extents shape{random.integer(1, 2)};
      for (size_t axis = 0; axis < kernel.size(); ++axis) {
        const int64_t reach = op.window.dilations[axis] * (kernel[axis] - 1) + 1;
        shape.push_back(reach + random.integer(0, 4));
        const Dim room = op.window.before[axis] + op.window.after[axis] + shape.back() - reach;
        op.sizes.push_back(ceil_div(room, op.window.strides[axis]) + 1);
      }
      shape.push_back(pooling == Pooling::Max ? random.pick({3, 8}) : 3);
      const Tensor x = whole_numbers(random, dtype, shape);
      if (pooling == Pooling::Max) x.as<float>()[random.integer(0, x.count() - 1)] = NAN;
      ASSERT_TRUE(gpu_matches_reference(op, {x}, expecting("pool", dtype)));
    }
  }
}

Data resize_inputs(const Tensor& x, const std::vector<float>& scales) {
  return {x, Tensor::of<float>({2}, scales), Tensor::of<float>({2, 2}, {0.1F, -0.2F, 0.9F, 1.3F})};
}

TEST(ResizeStep, EveryMode) {
  Random random(2);
  for (int round = 0; round < 150; ++round) {
    const Extents shape{random.integer(1, 2), random.integer(1, 9), random.integer(1, 9), random.pick({1, 3, 8})};
    const int64_t second = random.integer(2, 3);
    const std::vector<float> scales{random.pick({0.4F, 1.5F, 2.0F}), 0};
    const ir::Resize op{{1, second},
                        {static_cast<int64_t>(shape[1] * scales[0]), random.integer(1, 12)},
                        static_cast<Interpolation>(random.integer(0, 2)),
                        static_cast<ir::Coordinates>(random.integer(0, 6)),
                        static_cast<ir::NearestRule>(random.integer(0, 3)),
                        random.pick({-0.75, -0.5}),
                        random.chance(0.3),
                        random.chance(0.3),
                        7};
    ASSERT_TRUE(
        gpu_matches_reference(op, resize_inputs(random.floats(shape), scales), expecting("", DType::Float32, 4)));
  }
}

TEST(ResizeStep, IntegersRoundAndSaturate) {
  Random random(3);
  const ir::Resize op{{1, 2}, {11, 13}, Interpolation::Cubic};
  EXPECT_TRUE(gpu_matches_reference(op, resize_inputs(random.tensor(DType::UInt8, {1, 5, 7, 3}, 0, 255), {0, 0}),
                                    exactly("resize")));
  EXPECT_THAT(fault_of(op, resize_inputs(random.floats({1, 5, 7, 3}), {-2, 0})),
              testing::HasSubstr("cannot resize by a scale of -2"));
}

TEST(GridSampleStep, EveryMode) {
  Random random(4);
  for (int round = 0; round < 36; ++round) {
    const ir::GridSample op{static_cast<Interpolation>(round % 3), static_cast<ir::Border>(round / 3 % 3),
                            random.chance(0.5)};
    const Tensor grid = random.tensor(DType::Float32, {2, 3, 5, 2}, -2.5, 2.5);
    const Tensor x = random.floats({2, random.integer(1, 6), random.integer(1, 6), random.pick({1, 3, 8})});
    ASSERT_TRUE(gpu_matches_reference(op, {x, grid}, expecting("grid_sample", DType::Float32, 16)));
  }
  EXPECT_TRUE(gpu_matches_reference(ir::GridSample{},
                                    {random.tensor(DType::Float16, {1, 3, 4, 5, 8}), random.floats({1, 2, 2, 3, 3})},
                                    expecting("grid_sample", DType::Float16)));
}

}  // namespace
}  // namespace ranvier::test
