#include "cuda/device/helpers.h"

namespace ranvier::test {
namespace {

using namespace ir;
using testing::HasSubstr;

Values layers(Builder& b, const Values& x) {
  Value* hidden = b.map(Fn::Tanh, {b.matmul(x[0], weights(b, {32, 64}))});
  return {b.add(Softmax{1}, {b.matmul(hidden, weights(b, {64, 32}, 2))}), hidden};
}

// Two runs of steps that can be recorded, with a size between them that data decides.
Values positives(Builder& b, const Values& x) {
  Value* shifted = b.map(Fn::Sub, {x[0], b.reduce(Reduction::Mean, x[0], {0})});
  Value* places = b.add(NonZero{}, {b.map(Fn::Less, {number(b, 0), shifted})});
  Value* found = b.add(Gather{0}, {shifted, b.squeeze(places, 1)});
  return {b.map(Fn::Div, {found, b.reduce(Reduction::Sum, found, {0})}), shifted};
}

TEST(Executor, AShapeIsRecordedWhenItComesAgain) {
  GpuProgram program = on_gpu(layers, {floats({kAny, 32})});
  const Data large = {Random(1).floats({40, 32})};
  const Data small = {Random(2).floats({24, 32})};
  EXPECT_EQ(settled_traffic(program, large), kOneGraph);
  const int64_t modules = count_in_double("modules loaded");
  EXPECT_EQ(Traffic::of([&] { program.run(small); }).instantiations, 0);
  EXPECT_EQ(settled_traffic(program, small), kOneGraph);
  EXPECT_EQ(settled_traffic(program, large), kOneGraph);
  EXPECT_EQ(Traffic::of([&] { program.run(small); }), kOneGraph);
  EXPECT_EQ(count_in_double("modules loaded"), modules);
}

TEST(Executor, GraphsSurviveShapesThatComeAndGo) {
  Random random(3);
  std::vector<Data> runs;
  for (const int64_t rows : {2, 5, 2, 0, 70, 2, 5, 70}) runs.push_back({random.floats({rows, 32})});
  EXPECT_TRUE(gpu_matches_reference_on_each(layers, runs, {.tolerance = {1e-4, 1e-4}}));
}

TEST(Executor, AResultMayFollowItsOwnParts) {
  const auto build = [](Builder& b, const Values& x) {
    Value* whole = b.map(Fn::Neg, x);
    return Values{b.slice(whole, 0, 0, 0), b.slice(whole, 0, 0, 1), whole, b.slice(whole, 0, 2, 1), whole};
  };
  EXPECT_TRUE(gpu_matches_reference(build, {Random(5).floats({300, 4})}));
}

TEST(Executor, DataDecidesASizeBetweenTwoGraphs) {
  Random random(4);
  std::vector<Data> runs;
  for (const int64_t size : {9, 9, 9, 300, 1, 9}) runs.push_back({random.floats({size})});
  EXPECT_TRUE(gpu_matches_reference_on_each(positives, runs));
  GpuProgram program = on_gpu(positives, {floats({kAny})});
  EXPECT_EQ(settled_traffic(program, runs[0]).graphs, 2) << program.plan();
}

TEST(Executor, APreparedShapeRunsAtOnceAndAnotherIsRefused) {
  GpuProgram program = on_gpu(layers, {floats({kAny, 32})});
  const Data inputs = {Random(5).floats({40, 32})};
  program.prepare(inputs);
  program.allowance().strict = true;
  EXPECT_EQ(Traffic::of([&] { program.run(inputs); }), kOneGraph);
  EXPECT_THAT(error_of([&] { program.run({Random(5).floats({400, 32})}); }), HasSubstr("strict"));
  EXPECT_EQ(Traffic::of([&] { program.run(inputs); }), kOneGraph);
}

TEST(Executor, ABadIndexIsReportedFromAGraphToo) {
  const auto build = [](Builder& b, const Values& x) {
    return Values{b.add(Gather{0}, {b.map(Fn::Neg, {x[0]}), x[1]})};
  };
  GpuProgram program = on_gpu(build, {floats({3}), integers({2})});
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(error_of([&] {
                  program.run({floats_of({1, 2, 3}), Tensor::of<int64_t>({2}, {0, 77})});
                }),
                HasSubstr("77"));
    EXPECT_TRUE(agree(program.run({floats_of({1, 2, 3}), Tensor::of<int64_t>({2}, {2, 0})})[0], floats_of({-3, -1})));
  }
}

TEST(Executor, ListsAreTheHostsAndThePlanSaysSo) {
  const auto build = [](Builder& b, const Values& x) {
    const Values lists =
        b.loop(x[0]->dim(0), nullptr, {b.add(ListMake{DType::Float32}, {})}, [&](Dim turn, const Values& s) {
          return Turn{nullptr, {b.add(ListInsert{}, {s[0], b.map(Fn::Exp, {b.slice(x[0], 0, 0, turn + 1)})})}, {}};
        });
    return Values{b.map(Fn::Neg, {b.add(ListConcat{0, false}, {lists[0]})}), lists[0]};
  };
  Random random(6);
  EXPECT_TRUE(gpu_matches_reference_on_each(build, {{random.floats({5})}, {random.floats({2})}},
                                            {.kernel = "host.list_insert", .allows_host_steps = true}));
}

TEST(Executor, AListThatGrowsForEverMeetsTheMemoryLimit) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(b.read_sizes(x[1])[0], nullptr, {b.add(ListMake{DType::Float32}, {})}, [&](Dim, const Values& s) {
      return Turn{nullptr, {b.add(ListInsert{}, {s[0], x[0]})}, {}};
    });
  };
  GpuProgram program = on_gpu(build, {floats({1000}), integers({})});
  program.allowance().memory_limit = 100'000;
  const Tensor item = Random(1).floats({1000});
  EXPECT_THAT(error_of([&] { program.run({item, int64_scalar(1000)}); }), HasSubstr("memory limit"));
  EXPECT_EQ(program.run({item, int64_scalar(10)})[0].items().size(), 10);
}

TEST(Executor, AnInputMayBeLargerThanAllStagingMemory) {
  const auto build = [](Builder& b, const Values& x) {
    return Values{b.slice(x[0], 0, 0, 64, x[0]->dim(0).constant() / 64)};
  };
  const Tensor bytes = Tensor::allocate(DType::UInt8, {70 << 20});
  for (int64_t i = 0; i < 64; ++i) bytes.as<uint8_t>()[i * ((70 << 20) / 64)] = i;
  EXPECT_TRUE(gpu_matches_reference(build, {bytes}));
}

TEST(Executor, RunningOutOfMemoryIsAnErrorAfterWhichItWorks) {
  GpuProgram program = on_gpu(layers, {floats({kAny, 32})}, {.allows_fallback = true});
  const Data small = {Random(7).floats({4, 32})};
  settled_traffic(program, small);
  const Data expected = program.run(small);
  {
    const DoubleSetting memory("memory", count_in_double("device bytes") + (600 << 10), int64_t{16} << 30);
    EXPECT_THAT(error_of([&] { program.run({Random(8).floats({4000, 32})}); }), HasSubstr("out of memory on the GPU"));
  }
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(agree(Datum::list(program.run(small)), Datum::list(expected)));
}

TEST(Executor, AllIsGivenBack) {
  const auto held = [] {
    return std::array{count_in_double("device bytes"), count_in_double("pinned bytes"), count_in_double("live objects"),
                      count_in_double("pushed contexts")};
  };
  on_gpu(layers, {floats({1, 32})});  // opens the card, which lasts
  const auto before = held();
  {
    GpuProgram program = on_gpu(layers, {floats({kAny, 32})});
    program.prepare({Random(9).floats({50, 32})});
    settled_traffic(program, {Random(9).floats({90, 32})});
    EXPECT_GT(held()[0], before[0]);
  }
  EXPECT_EQ(held(), before);
}

}  // namespace
}  // namespace ranvier::test
