#include "support/on_cpu.h"

namespace ranvier::test {
namespace {

using ir::Values;

RunOptions exactly_by(const std::string& kernel) { return {.tolerance = {}, .optimize = false, .kernel = kernel}; }

DType any_size_of_type(Random& random) {
  return random.pick({DType::Bool, DType::Float16, DType::Float32, DType::Int64});
}

Tensor indices_below(Random& random, const Extents& shape, int64_t size) {
  return random.tensor(random.pick({DType::Int32, DType::Int64}), shape, static_cast<double>(-size),
                       static_cast<double>(size - 1));
}

TEST(GatherStep, ReadsAnyView) {
  Random random(1);
  for (int round = 0; round < 100; ++round) {
    const int64_t rank = random.integer(1, 4);
    const Extents shape = random.shape(rank, 3, 6);
    const int64_t axis = random.integer(0, rank - 1);
    const int64_t moved = random.integer(0, rank - 1);
    const int64_t sliced = random.integer(0, rank - 1);
    const int64_t step = random.pick({1, 2, -1});
    const auto build = [&](Builder& b, const Values& x) {
      ir::Value* view = b.slice(b.move_axis(x[0], moved, -1), sliced, step < 0 ? 2 : 0, 2, step);
      return Values{b.add(ir::Gather{axis}, {view, x[1]})};
    };
    const Data inputs{random.tensor(any_size_of_type(random), shape, -99, 99),
                      indices_below(random, random.shape(random.integer(0, 2), 1, 4), 2)};
    ASSERT_TRUE(matches_reference(build, inputs, exactly_by("gather")));
  }
}

TEST(GatherStep, SharesALargeLookupAmongThreads) {
  Random random(2);
  EXPECT_TRUE(matches_reference(ir::Gather{0}, {random.floats({50, 384}), indices_below(random, {3, 67}, 50)},
                                exactly_by("gather")));
  EXPECT_TRUE(matches_reference(ir::Gather{1}, {random.floats({90, 40}), indices_below(random, {301}, 40)},
                                exactly_by("gather")));
}

TEST(GatherStep, RefusesAnIndexOutOfRangeOnAnyThread) {
  CpuProgram program(build_module([](Builder& b, const Values& x) { return b.add_multiple(ir::Gather{0}, x); },
                                  {ir::Type::tensor(DType::Float32, {5, 512}), ir::Type::tensor(DType::Int64, {400})}));
  const Data inputs{Tensor::zeros(DType::Float32, {5, 512}), Tensor::zeros(DType::Int64, {400})};
  int64_t& last = inputs[1].tensor().as<int64_t>()[399];
  last = -6;
  EXPECT_EQ(error_of([&] { program.run(inputs); }), "index -6 is out of range for an axis of size 5");
  last = -5;
  EXPECT_TRUE(agree(program.run(inputs)[0], Tensor::zeros(DType::Float32, {400, 512})));
}

// The steps below share the reference's algorithms, so these test how they hand over operands, sizes and scratch.

TEST(DirectSteps, GatherAndScatter) {
  Random random(3);
  for (int round = 0; round < 20; ++round) {
    const Tensor x = random.tensor(any_size_of_type(random), random.shape(3, 3, 5), -9, 9);
    const auto combine = static_cast<ir::Combine>(random.integer(0, 4));
    const int64_t axis = random.integer(0, 2);
    const Tensor elements = indices_below(random, random.shape(3, 1, 3), 3);
    const Tensor slices = indices_below(random, {x.shape[0], 2}, 3);
    const Tensor element_updates = random.tensor(x.dtype, elements.shape, -3, 3);
    const Tensor slice_updates = random.tensor(x.dtype, {x.shape[0], x.shape[2]}, -3, 3);
    ASSERT_TRUE(matches_reference(ir::GatherElements{axis}, {x, elements}, exactly_by("gather_elements")));
    ASSERT_TRUE(matches_reference(ir::GatherNd{round % 2}, {x, slices}, exactly_by("gather_nd")));
    ASSERT_TRUE(matches_reference(ir::ScatterElements{axis, combine}, {x, elements, element_updates},
                                  exactly_by("scatter_elements")));
    ASSERT_TRUE(matches_reference(ir::ScatterNd{combine}, {x, slices, slice_updates}, exactly_by("scatter_nd")));
  }
}

TEST(DirectSteps, FollowSizesThatChange) {
  Random random(4);
  std::vector<Data> runs;
  for (const int64_t size : {3, 700, 2, 40}) runs.push_back({random.floats({size, 3})});
  const auto matches = [&](const std::string& kernel, const std::function<Values(Builder&, ir::Value*)>& build) {
    return matches_reference_on_each([&](Builder& b, const Values& x) { return build(b, x[0]); }, runs,
                                     exactly_by(kernel));
  };
  EXPECT_TRUE(matches("iota", [](Builder& b, ir::Value* x) { return b.add_multiple(ir::Iota{x->dim(0) - 2}, {}); }));
  EXPECT_TRUE(matches("top_k", [](Builder& b, ir::Value* x) {
    return b.add_multiple(ir::TopK{0, min(x->dim(0), 5)}, {x});
  }));
  EXPECT_TRUE(matches("cumulate", [](Builder& b, ir::Value* x) { return b.add_multiple(ir::Cumulate{}, {x}); }));
  EXPECT_TRUE(matches("pad", [](Builder& b, ir::Value* x) {
    return b.add_multiple(ir::Pad{ir::PadMode::Reflect, {x->dim(0), -1}, {1, 2}}, {x, b.scalar(DType::Float32, 0)});
  }));
  EXPECT_TRUE(matches("non_zero", [](Builder& b, ir::Value* x) {
    return b.add_multiple(ir::NonZero{}, {b.map(ir::Fn::Less, {x, b.scalar(DType::Float32, -0.5)})});
  }));
}

TEST(DirectSteps, SuppressBoxes) {
  Random random(5);
  std::vector<Data> runs;
  for (const int64_t count : {5, 300, 0, 40}) {
    runs.push_back({random.floats({2, count, 4}), random.floats({2, 3, count}), Tensor::of<int64_t>({}, {count / 2}),
                    Tensor::of<float>({}, {0.3F}), Tensor::of<float>({}, {-0.2F})});
  }
  const auto build = [](Builder& b, const Values& x) { return b.add_multiple(ir::SuppressBoxes{false, true}, x); };
  EXPECT_TRUE(matches_reference_on_each(build, runs, exactly_by("suppress_boxes")));
}

TEST(DirectSteps, GridSampleSharesPointsAmongThreads) {
  Random random(6);
  const Data inputs{random.floats({3, 9, 7, 5}), random.tensor(DType::Float32, {3, 11, 13, 2}, -1.5, 1.5)};
  EXPECT_TRUE(matches_reference(ir::GridSample{}, inputs, exactly_by("grid_sample")));
}

}  // namespace
}  // namespace ranvier::test
