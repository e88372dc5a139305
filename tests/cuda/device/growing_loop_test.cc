#include "cuda/device/helpers.h"

namespace ranvier::test {
namespace {

using namespace ir;
using testing::HasSubstr;

const GpuOptions kGrowing{.tolerance = {1e-4, 1e-4}, .kernel = "loop.growing"};

Value* next_count(Builder& b, Value* count) { return b.map(Fn::Add, {count, number(b, 1)}); }
// Only the data knows how many turns this takes: x[0], which is a vector of one.
Value* has_more(Builder& b, Value* count, const Values& x) { return is_below(b, b.map(Fn::Sub, {count, x[0]}), 0); }
Value* no_count(Builder& b) { return b.zeros(DType::Float32, {1}); }

// Appends a query [heads, 1, depth] to a cache and attends to that, by one operation or by three.
BuildFunction decoder(bool is_fused) {
  return [=](Builder& b, const Values& x) {
    Value* first = b.reshape(weights(b, {2, 8}), {2, 1, 8});
    return b.loop(INT64_MAX, nullptr, {no_count(b), first, x[1]}, [&](Dim, const Values& s) {
      Value* cache = b.concat({s[2], s[1]}, 1);
      Value* mixed =
          is_fused
              ? b.add(Attention{}, {s[1], cache, cache})
              : b.matmul(b.map(Fn::Sin, {b.add(Softmax{2}, {b.matmul(s[1], b.transpose(cache, {0, 2, 1}))})}), cache);
      Value* query = b.map(Fn::Cos, {b.matmul(mixed, weights(b, {8, 8}, 2))});
      Value* count = next_count(b, s[0]);
      return Turn{has_more(b, count, x), {count, query, cache}, {query}};
    });
  };
}

Data decoding(double turns, int64_t prompt) { return {floats_of({turns}), Random(prompt).floats({2, prompt, 8})}; }

TEST(GrowingLoops, DecodeUntilTheDataSaysStop) {
  EXPECT_TRUE(gpu_matches_reference_on_each(decoder(true), {decoding(3, 2), decoding(9, 2), decoding(1, 0)}, kGrowing));
}

// The softmax takes more threads as its line grows, and a node's threads are fixed.
TEST(GrowingLoops, MayLaunchOtherKernelsOnOtherTurns) {
  EXPECT_TRUE(gpu_matches_reference_on_each(decoder(false), {decoding(6, 0), decoding(6, 510)}, kGrowing));
}

TEST(GrowingLoops, OneGraphServesEveryNumberOfTurns) {
  GpuProgram program = on_gpu(decoder(true), {floats({1}), floats({2, kAny, 8})});
  // What comes before the loop, its one stretch, and the copy that makes the cache dense.
  constexpr Traffic kOneStretch{.graphs = 2, .kernels = 1, .waits = 2};
  EXPECT_EQ(settled_traffic(program, decoding(12, 3)), kOneStretch) << program.plan();
  EXPECT_EQ(Traffic::of([&] { program.run(decoding(2, 3)); }), kOneStretch);
}

// Appends the count, and stacks the sum of what there is.
Values history(Builder& b, const Values& x) {
  return b.loop(INT64_MAX, nullptr, {no_count(b), x[1]}, [&](Dim, const Values& s) {
    Value* count = next_count(b, s[0]);
    Value* longer = b.concat({s[1], b.broadcast(count, {2, 1})}, 1);
    return Turn{has_more(b, count, x), {count, longer}, {b.reduce(Reduction::Sum, longer, {1})}};
  });
}

TEST(GrowingLoops, KeepWhatTheyHaveFromStretchToStretch) {
  std::vector<Data> runs;
  for (const double turns : {127, 128, 129, 260, 5}) runs.push_back({floats_of({turns}), Random(1).floats({2, 3})});
  EXPECT_TRUE(gpu_matches_reference_on_each(history, runs, kGrowing));
  GpuProgram program = on_gpu(history, {floats({1}), floats({2, 3})});
  EXPECT_EQ(settled_traffic(program, runs[3]).waits, 4) << "after 128, 256 and 260 turns, and for the results";
}

TEST(GrowingLoops, ACountedOneIsPartOfTheGraphAroundIt) {
  const auto prefixes = [](Builder& b, const Values& x) {
    return b.loop(x[0]->dim(0), nullptr, {no_count(b)}, [&](Dim turn, const Values& s) {
      Value* peak = b.reduce(Reduction::Max, b.map(Fn::Neg, {b.slice(x[0], 0, 0, turn + 1)}), {0});
      return Turn{nullptr, {b.map(Fn::Add, {s[0], peak})}, {peak}};
    });
  };
  Random random(1);
  EXPECT_TRUE(gpu_matches_reference_on_each(prefixes, {{random.floats({140})}, {random.floats({0})}}, kGrowing));
  GpuProgram program = on_gpu(prefixes, {floats({kAny})});
  const Data inputs{random.floats({12})};
  program.prepare(inputs);
  program.allowance().strict = true;
  EXPECT_EQ(Traffic::of([&] { program.run(inputs); }), kOneGraph) << program.plan();
}

TEST(GrowingLoops, GiveTheirLengthEvenWithNoTurns) {
  const auto build = [](Builder& b, const Values& x) {
    const Values grown = b.loop(x[0]->dim(0), nullptr, {x[1]}, [&](Dim, const Values& s) {
      return Turn{nullptr, {b.concat({s[0], no_count(b)}, 0)}, {}};
    });
    return Values{b.map(Fn::Sqrt, {b.cast(b.size(grown[0]->dim(0)), DType::Float32)})};
  };
  const Tensor start = floats_of({1, 2});
  EXPECT_TRUE(gpu_matches_reference_on_each(build, {{floats_of({}), start}, {floats_of({0, 0, 0}), start}}, kGrowing));
}

// It is no cache, so it is copied from turn to turn, and is longest in the middle.
TEST(GrowingLoops, CarryAValueThatGrowsAndShrinks) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(9, nullptr, x, [&](Dim turn, const Values& s) {
      const Dim length = 1 + 40 * max(0, min(turn, 8 - turn));
      Value* steps = b.cast(b.add(Iota{length}, {}), DType::Float32);
      return Turn{nullptr, {b.map(Fn::Sin, {b.map(Fn::Add, {steps, b.reduce(Reduction::Max, s[0], {0})})})}, {}};
    });
  };
  EXPECT_TRUE(gpu_matches_reference(build, {floats_of({1, 2})}, kGrowing));
}

TEST(GrowingLoops, MayHoldBranchesAndLoops) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(6, nullptr, x, [&](Dim turn, const Values& s) {
      const Values changed = b.branch(
          is_below(b, s[0], 4),
          [&] {
            return b.loop(turn, nullptr, s, [&](Dim, const Values& t) {
              return Turn{nullptr, {next_count(b, t[0])}, {}};
            });
          },
          [&] { return Values{b.map(Fn::Cos, s)}; });
      return Turn{nullptr, {b.concat({changed[0], no_count(b)}, 0)}, {}};
    });
  };
  EXPECT_TRUE(gpu_matches_reference(build, {floats_of({1, 2})}, kGrowing));
}

TEST(GrowingLoops, TakeLittleMemoryForTurnsThatMayNeverCome) {
  const auto doubling = [](Builder& b, const Values& x) {
    return b.loop(INT64_MAX, nullptr, {no_count(b), x[1]}, [&](Dim, const Values& s) {
      Value* count = next_count(b, s[0]);
      return Turn{has_more(b, count, x), {count, b.concat({b.map(Fn::Neg, {s[1]}), s[1]}, 0)}, {}};
    });
  };
  GpuProgram program = on_gpu(doubling, {floats({1}), floats({kAny})}, kGrowing);
  program.allowance().memory_limit = 1024;
  EXPECT_TRUE(agree(program.run({floats_of({3}), floats_of({1})})[1], floats_of({-1, 1, 1, -1, 1, -1, -1, 1})));
}

TEST(GrowingLoops, FailOnlyOnATurnThatComes) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(INT64_MAX, nullptr, {no_count(b)}, [&](Dim turn, const Values& s) {
      b.require(less(turn, x[1]->dim(0)), "position {} is beyond the {} that there are", {turn, x[1]->dim(0)});
      Value* count = next_count(b, s[0]);
      return Turn{has_more(b, count, x), {count}, {b.slice(x[1], 0, turn, 1)}};
    });
  };
  GpuProgram program = on_gpu(build, {floats({1}), floats({kAny})}, kGrowing);
  const Tensor positions = floats_of({5, 6, 7});
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(agree(program.run({floats_of({3}), positions})[1], tensor_of(DType::Float32, {3, 1}, {5, 6, 7})));
    EXPECT_THAT(error_of([&] { program.run({floats_of({4}), positions}); }), HasSubstr("position 3 is beyond the 3"));
  }
}

TEST(GrowingLoops, ADeadlineEndsAnEndlessOne) {
  GpuProgram program = on_gpu(history, {floats({1}), floats({2, 3})});
  program.allowance().deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
  const Tensor start = Tensor::zeros(DType::Float32, {2, 3});
  EXPECT_THAT(error_of([&] { program.run({floats_of({1e30}), start}); }), HasSubstr("timeout"));
  program.allowance().deadline.reset();
  EXPECT_TRUE(agree(program.run({floats_of({2}), start})[2], tensor_of(DType::Float32, {2, 2, 1}, {1, 1, 3, 3})));
}

TEST(GrowingLoops, TheHostLeadsWhereTheDriverRefusesTheGraph) {
  const DoubleSetting refusal("refuses conditionals", 1, 0);
  GpuOptions options = kGrowing;
  options.allows_fallback = true;
  EXPECT_TRUE(gpu_matches_reference(history, {floats_of({20}), Random(1).floats({2, 3})}, options));
}

// The first turn takes a whole prompt through the layer, and each later one a token.
TEST(GrowingLoops, ALayerMayChangeItsSizesOnce) {
  for (const bool is_counted : {false, true}) {
    const auto build = [&](Builder& b, const Values& x) {
      return b.loop(7, nullptr, {no_count(b), x[1], b.zeros(DType::Float32, {0, 8})}, [&](Dim, const Values& s) {
        Value* cache = b.concat({s[2], b.map(Fn::Sin, {b.matmul(s[1], weights(b, {8, 8}))})}, 0);
        Value* count = next_count(b, s[0]);
        return Turn{
            is_counted ? nullptr : has_more(b, count, x), {count, b.reduce(Reduction::Sum, cache, {0}), cache}, {}};
      });
    };
    const Data inputs{floats_of({5}), Random(1).floats({3, 8})};
    EXPECT_TRUE(gpu_matches_reference_on_each(build, {inputs, {floats_of({4}), Random(2).floats({1, 8})}}, kGrowing));
    GpuProgram program = on_gpu(build, {floats({1}), floats({kAny, 8})});
    EXPECT_EQ(settled_traffic(program, inputs).waits, is_counted ? 1 : 3) << "after the prompt, the tokens and the run";
  }
}

TEST(GrowingLoops, OneWithALayerThatVariesIsUnrolled) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(4, nullptr, x, [&](Dim, const Values& s) {
      return Turn{
          nullptr, {b.concat({s[0], b.reduce(Reduction::Max, b.matmul(s[0], weights(b, {8, 8})), {0})}, 0)}, {}};
    });
  };
  const Data inputs{Random(1).floats({2, 8})};
  EXPECT_TRUE(gpu_matches_reference(build, inputs, {.kernel = "loop.unrolled"}));
  GpuProgram program = on_gpu(build, {floats({2, 8})});
  EXPECT_EQ(settled_traffic(program, inputs), kOneGraph) << program.plan();
}

}  // namespace
}  // namespace ranvier::test
