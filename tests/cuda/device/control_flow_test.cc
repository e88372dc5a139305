#include "cuda/device/helpers.h"

namespace ranvier::test {
namespace {

using namespace ir;
using testing::HasSubstr;

// Doubles x until its sum reaches 100.
Values doubling(Builder& b, const Values& x) {
  return b.loop(INT64_MAX, is_below(b, x[0], 100), x, [&](Dim, const Values& s) {
    Value* next = b.map(Fn::Add, {s[0], s[0]});
    return Turn{is_below(b, next, 100), {next}, {}};
  });
}

// An inner loop whose count is the outer turn, under a branch on data. The turn is also used as a number.
Values nested(Builder& b, const Values& x) {
  return b.loop(b.read_sizes(x[1])[0], nullptr, {x[0]}, [&](Dim turn, const Values& s) {
    const Values next = b.branch(
        is_below(b, s[0], 20),
        [&] {
          return b.loop(turn, nullptr, s, [&](Dim inner, const Values& t) {
            return Turn{nullptr, {b.map(Fn::Add, {t[0], b.cast(b.size(inner + turn), DType::Float32)})}, {}};
          });
        },
        [&] { return Values{b.map(Fn::Sqrt, s)}; });
    return Turn{nullptr, next, {}};
  });
}

// Adds up rows of x until the sum passes a bound, which may need more rows than there are.
Values sum_of_rows(Builder& b, const Values& x) {
  return b.loop(INT64_MAX, nullptr, {b.zeros(DType::Float32, {3})}, [&](Dim turn, const Values& s) {
    b.require(less(turn, x[0]->dim(0)), "row {} is beyond the {} that there are", {turn, x[0]->dim(0)});
    Value* next = b.map(Fn::Add, {s[0], b.squeeze(b.slice(x[0], 0, turn, 1), 0)});
    return Turn{is_below(b, next, 10), {next}, {}};
  });
}

Values growing_cache(Builder& b, const Values& x) {
  return b.loop(x[1]->dim(0), nullptr, {x[0]}, [&](Dim, const Values& s) {
    return Turn{nullptr, {b.concat({s[0], b.map(Fn::Cos, {b.reduce(Reduction::Sum, s[0], {1})})}, 1)}, {}};
  });
}

class EachMode : public testing::TestWithParam<GpuOptions> {};

TEST_P(EachMode, RunsALoopOnData) {
  EXPECT_TRUE(gpu_matches_reference_on_each(
      doubling, {{floats_of({1, 2})}, {floats_of({60, 70})}, {floats_of({0.25, 0.5})}, {floats_of({1, 2, 3})}},
      GetParam()));
}

TEST_P(EachMode, RunsNestedLoopsAndBranches) {
  std::vector<Data> runs;
  for (const int64_t turns : {6, 0, 1, 9}) runs.push_back({floats_of({1, 2, 3}), int64_scalar(turns)});
  EXPECT_TRUE(gpu_matches_reference_on_each(nested, runs, GetParam()));
}

TEST_P(EachMode, CarriedValuesMayChangePlacesAndSizes) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(b.read_sizes(x[2])[0], nullptr, {x[0], x[1]}, [&](Dim, const Values& s) {
      return Turn{nullptr, {s[1], b.map(Fn::Neg, {s[0]})}, {}};
    });
  };
  Random random(2);
  std::vector<Data> runs;
  for (int64_t turns = 0; turns < 5; ++turns)
    runs.push_back({random.floats({turns * 50}), random.floats({7}), int64_scalar(turns)});
  EXPECT_TRUE(gpu_matches_reference_on_each(build, runs, GetParam()));
}

TEST_P(EachMode, GrowsACache) {
  Random random(3);
  std::vector<Data> runs;
  for (const int64_t turns : {3, 20, 0, 3}) runs.push_back({random.floats({2, 1}), random.floats({turns})});
  EXPECT_TRUE(gpu_matches_reference_on_each(growing_cache, runs, GetParam()));
}

TEST_P(EachMode, StacksAnUnknownNumberOfRows) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(INT64_MAX, nullptr, x, [&](Dim, const Values& s) {
      Value* next = b.map(Fn::Add, {s[0], s[0]});
      return Turn{is_below(b, next, 100), {next}, {b.map(Fn::Neg, {next})}};
    });
  };
  EXPECT_TRUE(gpu_matches_reference_on_each(build, {{floats_of({1, 2})}, {floats_of({0.01, 0.02})}}, GetParam()));
}

// The host leads this loop, and from the third turn on the end of its body is a graph.
TEST_P(EachMode, CarriesAValueThroughALoopThatWaits) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(6, nullptr, x, [&](Dim, const Values& s) {
      Value* places = b.add(NonZero{}, {b.map(Fn::Less, {s[0], number(b, 0)})});
      Value* count = b.reduce(Reduction::Sum, b.cast(b.squeeze(places, 1), DType::Float32), {0});
      return Turn{nullptr, {b.map(Fn::Mul, {s[0], count})}, {}};
    });
  };
  EXPECT_TRUE(gpu_matches_reference(build, {floats_of({1, 2, -3})}, GetParam()));
}

// The image and the result of the convolution both move with the turn, and cuDNN takes neither so.
TEST_P(EachMode, GivesALibraryAnOperandThatMoves) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(x[0]->dim(0), nullptr, {b.zeros(DType::Float32, {1, 4, 4, 8})}, [&](Dim turn, const Values& s) {
      const Conv conv{{{1, 1}, {1, 1}, {1, 1}, {1, 1}}};
      Value* kernel = b.broadcast(b.reshape(b.slice(b.reshape(s[0], {128}), 0, 0, 9), {1, 1, 3, 3}), {8, 8, 3, 3});
      Value* image = b.add(conv, {b.slice(x[0], 0, turn, 1), b.map(Fn::Add, {kernel, weights(b, {8, 8, 3, 3})})});
      return Turn{nullptr, {b.map(Fn::Tanh, {image})}, {b.add(conv, {image, weights(b, {8, 8, 3, 3}, 2)})}};
    });
  };
  GpuOptions options = GetParam();
  options.tolerance = {2e-3, 1e-3};
  EXPECT_TRUE(gpu_matches_reference(build, {Random(4).floats({3, 4, 4, 8})}, options));
}

// The sizes that are written take the place of the one that was read, and need more room.
TEST_P(EachMode, WritesSizesThatFollowFromOneJustRead) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(3, nullptr, x, [&](Dim turn, const Values& s) {
      Value* sum = b.cast(b.reshape(b.reduce(Reduction::Sum, s[0], {0}), {}), DType::Int64);
      const Dim size = b.read_sizes(sum, {0, 100})[0];
      return Turn{nullptr, {b.map(Fn::Sqrt, {b.cast(b.sizes({size, size + turn, 2 * size}), DType::Float32)})}, {}};
    });
  };
  EXPECT_TRUE(gpu_matches_reference(build, {floats_of({1, 2, 3})}, GetParam()));
}

TEST_P(EachMode, AFailedCheckEndsALoopBeforeItsTurn) {
  GpuProgram program = on_gpu(sum_of_rows, {floats({kAny, 3})}, GetParam());
  const Tensor ones = tensor_of(DType::Float32, {5, 3}, std::vector<double>(15, 1));
  const Tensor zeros = Tensor::zeros(DType::Float32, {5, 3});
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(error_of([&] { program.run({zeros}); }), HasSubstr("row 5 is beyond the 5 that there are"));
    EXPECT_TRUE(agree(program.run({ones})[0], floats_of({4, 4, 4})));
  }
  EXPECT_THAT(error_of([&] {
                program.run({Tensor::zeros(DType::Float32, {0, 3})});
              }),
              HasSubstr("row 0 is beyond the 0"));
}

TEST_P(EachMode, ABranchThatIsInvalidFailsOnlyWhenItIsEntered) {
  const auto build = [](Builder& b, const Values& x) {
    return b.branch(
        is_below(b, x[0], 0),
        [&] { return Values{b.broadcast(b.reduce(Reduction::Max, b.map(Fn::Add, x), {0}), {3})}; },
        [&] { return Values{b.map(Fn::Neg, {x[0]})}; });
  };
  // The two do not broadcast, which the first program knows when it is built and the second only when it runs.
  for (const Dim size : {Dim(2), kAny}) {
    GpuProgram program = on_gpu(build, {floats({3}), floats({size})}, GetParam());
    for (int i = 0; i < 2; ++i) {
      EXPECT_TRUE(agree(program.run({floats_of({1, 2, 3}), floats_of({1, 2})})[0], floats_of({-1, -2, -3})));
      EXPECT_THAT(error_of([&] { program.run({floats_of({-1, -2, -3}), floats_of({1, 2})}); }), HasSubstr("broadcast"));
    }
  }
}

TEST_P(EachMode, ASizeOutOfRangeIsAnError) {
  const auto build = [](Builder& b, const Values& x) {
    return Values{b.map(Fn::Neg, {b.slice(x[0], 0, b.read_sizes(x[1], {0, 2})[0], 2)}), b.map(Fn::Abs, {x[0]})};
  };
  GpuProgram program = on_gpu(build, {floats({4}), integers({})}, GetParam());
  const Tensor x = floats_of({1, 2, 3, 4});
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(agree(program.run({x, int64_scalar(i)})[0], floats_of({-1.0 - i, -2.0 - i})));
    EXPECT_THAT(error_of([&] { program.run({x, int64_scalar(1000)}); }), HasSubstr("the size 1000 is out of range"));
  }
}

TEST_P(EachMode, ADeadlineEndsAnEndlessLoop) {
  GpuProgram program = on_gpu(doubling, {floats({2})}, GetParam());
  for (int i = 0; i < 2; ++i) {
    program.allowance().deadline.reset();
    EXPECT_TRUE(agree(program.run({floats_of({10, 20})})[0], floats_of({40, 80})));
    program.allowance().deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
    EXPECT_THAT(error_of([&] { program.run({floats_of({0, 0})}); }), HasSubstr("timeout"));
  }
}

INSTANTIATE_TEST_SUITE_P(ControlFlow, EachMode,
                         testing::Values(GpuOptions{}, GpuOptions{.use_conditionals = false},
                                         GpuOptions{.use_graphs = false}),
                         [](const testing::TestParamInfo<GpuOptions>& mode) {
                           return !mode.param.use_graphs        ? "NoGraphs"
                                  : mode.param.use_conditionals ? "OnTheCard"
                                                                : "FlatGraphs";
                         });

TEST(ControlFlow, LoopsAndBranchesOnDataAreOneLaunchAndOneWait) {
  GpuProgram loop = on_gpu(doubling, {floats({kAny})});
  EXPECT_EQ(settled_traffic(loop, {floats_of({1, 2})}), kOneGraph) << loop.plan();
  GpuProgram rows = on_gpu(sum_of_rows, {floats({kAny, 3})});
  EXPECT_EQ(settled_traffic(rows, {Random(1).tensor(DType::Float32, {9, 3}, 1, 2)}), kOneGraph) << rows.plan();
  GpuProgram both = on_gpu(nested, {floats({kAny}), integers({})});
  EXPECT_EQ(settled_traffic(both, {floats_of({1, 2, 3}), int64_scalar(6)}), kOneGraph) << both.plan();
  // The count is data, so another needs no other graph.
  EXPECT_EQ(Traffic::of([&] { both.run({floats_of({1, 2, 3}), int64_scalar(9)}); }), kOneGraph);
}

TEST(ControlFlow, TheHostLeadsWhereTheDriverRefusesTheGraph) {
  const DoubleSetting refusal("refuses conditionals", 1, 0);
  std::vector<Data> runs;
  for (const int64_t size : {3, 300}) runs.push_back({Random(1).tensor(DType::Float32, {size}, 0, 1), int64_scalar(6)});
  const Traffic traffic =
      Traffic::of([&] { EXPECT_TRUE(gpu_matches_reference_on_each(nested, runs, {.allows_fallback = true})); });
  EXPECT_EQ(traffic.graphs, 0);
}

}  // namespace
}  // namespace ranvier::test
