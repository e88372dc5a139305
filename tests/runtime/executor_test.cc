#include <gmock/gmock.h>

#include "base/error.h"
#include "cpu/device.h"
#include "support/graphs.h"

namespace ranvier::test {
namespace {

using namespace ir;
using testing::HasSubstr;

struct Runner {
  Runner(const BuildFunction& build, const std::vector<Type>& types)
      : program(optimized(build, types), cpu::make_device(1), {}) {}

  std::string error(const Data& inputs) {
    return error_of([&] { executor.run(inputs); });
  }

  runtime::Program program;
  runtime::Allowance allowance;
  runtime::Executor executor{program, allowance};
};

Values repeated_layer(Builder& b, const Values& x) {
  return b.loop(x[0]->dim(0), nullptr, {x[0]}, [&](Dim, const Values& s) {
    return Turn{nullptr, {b.map(Fn::Tanh, {b.matmul(s[0], weights(b, {4, 4}))})}, {s[0]}};
  });
}

TEST(Executor, ChecksWhatTheCompilerAssumedAndWorksAfterwards) {
  Runner runner([](Builder& b, const Values& x) { return Values{b.map(Fn::Add, x)}; },
                {floats({kAny}), floats({kAny})});
  const Tensor three = tensor_of(DType::Float32, {3}, {1, 2, 3});
  EXPECT_THAT(runner.error({three, Random(1).floats({2})}), HasSubstr("broadcast"));
  const Data inputs = {three, tensor_of(DType::Float32, {1}, {10})};
  EXPECT_TRUE(agree(runner.executor.run(inputs)[0], tensor_of(DType::Float32, {3}, {11, 12, 13})));
}

TEST(Executor, TakesItsLastResultsAsInputs) {
  Runner runner([](Builder& b, const Values& x) { return Values{b.slice(x[0], 0, 2, 3, -1)}; }, {floats({3})});
  const Data inputs = {tensor_of(DType::Float32, {3}, {1, 2, 3})};
  EXPECT_TRUE(agree(runner.executor.run(runner.executor.run(inputs))[0], inputs[0]));
}

TEST(Executor, CarriedValuesMayChangePlaces) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(b.read_sizes(x[2])[0], nullptr, {x[0], x[1]}, [&](Dim, const Values& s) {
      return Turn{nullptr, {s[1], b.map(Fn::Neg, {s[0]})}, {}};
    });
  };
  Random random(2);
  std::vector<Data> runs;
  for (int64_t turns = 0; turns < 6; ++turns)
    runs.push_back({random.floats({turns * 50}), random.floats({7}), int64_scalar(turns)});
  EXPECT_TRUE(matches_reference_on_each(build, runs));
}

TEST(Executor, StackedRowsMustKeepTheirShape) {
  Runner runner(
      [](Builder& b, const Values& x) {
        return b.loop(3, nullptr, {}, [&](Dim turn, const Values&) {
          return Turn{nullptr, {}, {b.slice(x[0], 0, 0, turn + 1)}};
        });
      },
      {floats({3})});
  EXPECT_THAT(runner.error({Random(3).floats({3})}), HasSubstr("on turn 1 the size of axis 0 went from 1 to 2"));
}

TEST(Executor, AListGrowsInALoop) {
  const auto build = [](Builder& b, const Values& x) {
    const Values lists =
        b.loop(x[0]->dim(0), nullptr, {b.add(ListMake{DType::Float32}, {})}, [&](Dim turn, const Values& s) {
          return Turn{nullptr, {b.add(ListInsert{}, {s[0], b.map(Fn::Exp, {b.slice(x[0], 0, 0, turn + 1)})})}, {}};
        });
    return Values{b.add(ListConcat{0, false}, {lists[0]}), lists[0]};
  };
  Random random(4);
  EXPECT_TRUE(matches_reference_on_each(build, {{random.floats({5})}, {random.floats({2})}}));
}

TEST(Executor, APreparedShapeNeedsNoMoreMemoryAndAnotherIsRefused) {
  Runner runner(repeated_layer, {floats({kAny, 4})});
  Random random(5);
  const Data inputs = {random.floats({9, 4})};
  runner.executor.prepare(inputs);
  runner.allowance.strict = true;
  EXPECT_EQ(runner.error(inputs), "no error");
  EXPECT_THAT(runner.error({random.floats({90, 4})}), HasSubstr("strict"));
  EXPECT_EQ(runner.error(inputs), "no error");
}

TEST(Executor, StaysWithinItsMemoryLimit) {
  Runner runner(repeated_layer, {floats({kAny, 4})});
  runner.allowance.memory_limit = 20000;
  Random random(6);
  EXPECT_THAT(runner.error({random.floats({100, 4})}), HasSubstr("memory limit"));
  EXPECT_EQ(runner.error({random.floats({10, 4})}), "no error");
  EXPECT_LE(runner.allowance.memory_used, 20000);
}

TEST(Executor, ADeadlineEndsAnEndlessLoop) {
  Runner runner(
      [](Builder& b, const Values& x) {
        return b.loop(INT64_MAX, nullptr, x, [&](Dim, const Values& s) {
          return Turn{nullptr, {b.map(Fn::Cos, s)}, {}};
        });
      },
      {floats({2})});
  runner.allowance.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
  EXPECT_THAT(runner.error({Random(7).floats({2})}), HasSubstr("timeout"));
}

}  // namespace
}  // namespace ranvier::test
