#include <gmock/gmock.h>

#include "cuda/steps/cases.h"
#include "cuda/steps/spaces.h"

namespace ranvier::test {
namespace {

using ir::Values;

DType some_size(Random& random) { return random.pick({DType::UInt8, DType::Float16, DType::Float32, DType::Int64}); }

TEST(Divisor, DividesEveryNumberBelowTwoToThe31) {
  Random random(1);
  for (int round = 0; round < 20000; ++round) {
    const int64_t size = random.integer(1, int64_t{1} << random.integer(0, 33));
    const auto value = static_cast<uint32_t>(
        round % 2 == 0 ? random.integer(0, INT32_MAX) : INT32_MAX / size * size - round % 4 / 2 * (size <= INT32_MAX));
    const cuda::kernels::Divisor divisor = cuda::divisor_of(size);
    ASSERT_EQ(static_cast<uint32_t>((uint64_t{value} * divisor.multiplier >> 32) + value) >> divisor.shift,
              value / size);
  }
}

TEST(CopyStep, AnyViewsIntoAConcatenation) {
  Random random(2);
  for (int round = 0; round < 80; ++round) {
    const DType dtype = some_size(random);
    Extents shape = random.shape(random.integer(1, 4), 1, 4);
    for (int i = 0; i < 2; ++i) shape[random.integer(0, shape.size() - 1)] = random.pick({1, 8, 16, 33, 70});
    const Gapped part(random, dtype, shape);
    const int64_t axis = random.integer(0, shape.size() - 1);
    const BuildFunction build = [&](Builder& b, const Values& x) {
      ir::Value* view = part.of(b, x[0]);
      return Values{b.concat({view, b.slice(view, axis, shape[axis] - 1, shape[axis], -1)}, axis)};
    };
    ASSERT_TRUE(gpu_matches_reference(build, {part.stored()}, exactly("copy")));
  }
}

TEST(CopyStep, TransposesThroughTiles) {
  Random random(3);
  for (const DType dtype : {DType::UInt8, DType::Float16, DType::Float32, DType::Int64}) {
    EXPECT_TRUE(matches_in_any_order(ir::Transpose{{0, 2, 3, 1}}, {random.tensor(dtype, {2, 37, 5, 9}, 0, 100)},
                                     exactly("copy")));
  }
}

TEST(IotaStep, Counts) {
  const BuildFunction build = [](Builder& b, const Values& x) { return Values{b.add(ir::Iota{x[0]->dim(0)}, {})}; };
  EXPECT_TRUE(gpu_matches_reference_on_each(
      build, {{Tensor::zeros(DType::Bool, {300})}, {Tensor::zeros(DType::Bool, {0})}}, exactly("iota")));
}

TEST(PadStep, EveryModeAndCropping) {
  Random random(4);
  for (int round = 0; round < 80; ++round) {
    const Extents shape = random.shape(random.integer(1, 4), 3, 9);
    ir::Pad op{random.pick({ir::PadMode::Constant, ir::PadMode::Reflect, ir::PadMode::Edge, ir::PadMode::Wrap})};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      op.before.push_back(axis == 0 ? 2 : random.pick({0, 0, 0, -1, 1, 11}));
      op.after.push_back(random.pick({0, 0, 0, -1, 2}));
    }
    const DType dtype = op.mode == ir::PadMode::Edge ? DType::UInt8 : DType::Float32;
    ASSERT_TRUE(gpu_matches_reference(op, {random.tensor(dtype, shape, 0, 99), random.tensor(dtype, {}, 0, 99)},
                                      exactly("pad")));
  }
  EXPECT_TRUE(gpu_matches_reference(ir::Pad{ir::PadMode::Constant, {1, 0}, {2, 0}},
                                    {random.floats({0, 4}), random.floats({})}, exactly("pad")));
}

Tensor some_indices(Random& random, const Extents& shape, int64_t size) {
  return random.tensor(random.pick({DType::Int32, DType::Int64}), shape, -size, size - 1);
}

TEST(GatherStep, RowsElementsAndSlices) {
  Random random(5);
  for (int round = 0; round < 40; ++round) {
    const Extents shape{random.integer(2, 4), random.integer(2, 5), random.pick({2, 3, 8, 32})};
    const Gapped table(random, some_size(random), shape);
    const int64_t axis = random.integer(0, 2);
    const auto gathers = [&](const ir::Op& op, const Tensor& indices) {
      const BuildFunction build = [&](Builder& b, const Values& x) {
        return Values{b.add(op, {table.of(b, x[0]), x[1]})};
      };
      return gpu_matches_reference(build, {table.stored(), indices}, exactly("gather"));
    };
    ASSERT_TRUE(gathers(ir::Gather{axis}, some_indices(random, random.shape(random.integer(1, 2), 2, 4), shape[axis])));
    ASSERT_TRUE(gathers(ir::GatherElements{axis}, some_indices(random, {2, 2, 2}, shape[axis])));
    ASSERT_TRUE(gathers(ir::GatherNd{round % 2}, some_indices(random, {shape[0], 3, random.integer(1, 2)}, 2)));
  }
}

TEST(GatherStep, NamesAnIndexOutOfRange) {
  Random random(6);
  EXPECT_THAT(fault_of(ir::Gather{0}, {random.floats({5, 4}), Tensor::of<int64_t>({3}, {1, -6, 2})}),
              testing::HasSubstr("index -6 is out of range for an axis of size 5"));
  EXPECT_THAT(
      fault_of(ir::ScatterNd{}, {random.floats({5, 4}), Tensor::of<int64_t>({1, 1}, {5}), random.floats({1, 4})}),
      testing::HasSubstr("index 5 is out of range for an axis of size 5"));
}

TEST(ScatterStep, ReplacesAndCombines) {
  Random random(7);
  const Tensor rows = Tensor::of<int64_t>({3, 1}, {4, -5, 2});
  EXPECT_TRUE(gpu_matches_reference(ir::ScatterNd{}, {random.floats({5, 12}), rows, random.floats({3, 12})},
                                    exactly("scatter")));
  EXPECT_TRUE(gpu_matches_reference(ir::ScatterElements{0}, {random.floats({5, 2}), rows, random.floats({3, 1})},
                                    exactly("scatter")));
  const std::pair<DType, ir::Combine> cases[] = {{DType::Float32, ir::Combine::Sum},
                                                 {DType::Int64, ir::Combine::Sum},
                                                 {DType::Float16, ir::Combine::Min},
                                                 {DType::Int32, ir::Combine::Product},
                                                 {DType::Bool, ir::Combine::Sum}};
  for (const auto& [dtype, combine] : cases) {
    const Data inputs{whole_numbers(random, dtype, {4, 7}, 2), some_indices(random, {9, 7}, 4),
                      whole_numbers(random, dtype, {9, 7}, 2)};
    EXPECT_TRUE(matches_in_any_order(ir::ScatterElements{0, combine}, inputs, exactly("scatter")));
  }
}

}  // namespace
}  // namespace ranvier::test
