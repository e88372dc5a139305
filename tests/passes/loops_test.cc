#include <gmock/gmock.h>

#include "support/graphs.h"

namespace ranvier::test {
namespace {

using namespace ir;

Value* below(Builder& b, Value* counter, Value* bound) {
  return b.map(Fn::Less, {b.cast(counter, DType::Float32), b.cast(bound, DType::Float32)});
}

// A recurrent layer over [batch, time, 3] as tf2onnx writes it: no real trip count, a carried counter that is compared
// as a float, the bound and the weights carried along, and a transpose of the whole input on every turn.
Values exported_cell(Builder& b, const Values& x) {
  Value* steps = b.cast(b.size(x[0]->dim(1)), DType::Int32);
  Value* zero = b.integer(DType::Int32, 0);
  const Values initial = {zero, steps, weights(b, {3, 4}), weights(b, {4, 4}, 2),
                          b.zeros(DType::Float32, {x[0]->dim(0), 4})};
  const Values results = b.loop(INT64_MAX, below(b, zero, steps), initial, [&](Dim, const Values& s) {
    Value* row = b.add(Gather{0}, {b.transpose(x[0], {1, 0, 2}), s[0]});
    Value* state = b.map(Fn::Tanh, {b.map(Fn::Add, {b.matmul(row, s[2]), b.matmul(s[4], s[3])})});
    Value* next = b.map(Fn::Add, {s[0], b.integer(DType::Int32, 1)});
    return Turn{below(b, next, s[1]), {next, s[1], s[2], s[3], state}, {state}};
  });
  const Dim rows = results[5]->dim(0);
  return {b.slice(results[5], 0, max(rows - 1, 0), min(rows, 1))};
}

TEST(LoopPasses, AnExportedCellIsLeftWithOneProductATurn) {
  const Module module = optimized(exported_cell, {floats({kAny, kAny, 3})});
  const Node& loop = first_loop(module);
  EXPECT_TRUE(is_counted(loop));
  EXPECT_EQ(loop.op.as<Loop>().limit, module.graph->parameters[0]->dim(1));
  EXPECT_EQ(body_of(module).parameters.size(), 1);
  EXPECT_EQ(loop.outputs.size(), 1) << "nothing is stacked";
  ASSERT_EQ(count_of<MatMul>(body_of(module)), 1);
  EXPECT_TRUE(nodes_of<MatMul>(body_of(module))[0]->inputs[1]->is_constant);
  EXPECT_EQ(count_of<Transpose>(body_of(module)) + count_of<Gather>(body_of(module)) + count_of<Check>(body_of(module)),
            0);
}

TEST(LoopPasses, AnExportedCellKeepsItsResults) {
  Random random(1);
  EXPECT_TRUE(matches_reference_on_each(exported_cell, {{random.floats({2, 7, 3})},
                                                        {random.floats({1, 1, 3})},
                                                        {random.floats({3, 0, 3})},
                                                        {random.floats({5, 40, 3})}}));
}

TEST(LoopPasses, HoistOnlyOutOfTheirOwnLoopWhenThatSeemsToHaveOneTurn) {
  // While the outer body is first built, its carried value has one row, and the inner loop is built in place.
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(3, nullptr, {x[0]}, [&](Dim turn, const Values& outer) {
      const Values inner = b.loop(outer[0]->dim(0), nullptr, {x[0]}, [&](Dim, const Values& s) {
        Value* row = b.add(Gather{0}, {x[1], b.sizes({turn})});
        return Turn{nullptr, {b.map(Fn::Add, {s[0], row})}, {}};
      });
      return Turn{nullptr, {b.concat({outer[0], inner[0]}, 0)}, {}};
    });
  };
  Random random(1);
  EXPECT_TRUE(matches_reference_on_each(
      build, {{random.floats({1, 2}), random.floats({3, 2})}, {random.floats({1, 2}), random.floats({4, 2})}}));
}

TEST(CountTurns, FindsTheCountForAnyStartStepAndBound) {
  for (const int64_t step : {1, 3}) {
    for (const bool tests_first : {true, false}) {
      const auto build = [&](Builder& b, const Values& x) {
        Value* start = b.size(2);
        Value* enters = tests_first ? b.map(Fn::Less, {start, x[0]}) : nullptr;
        return b.loop(9, enters, {start}, [&](Dim, const Values& s) {
          Value* next = b.map(Fn::Add, {s[0], b.size(step)});
          return Turn{b.map(Fn::Less, {next, x[0]}), {next}, {s[0]}};
        });
      };
      EXPECT_TRUE(is_counted(first_loop(optimized(build, {integers({})}))));
      std::vector<Data> runs = {{int64_scalar(INT64_MAX)}, {int64_scalar(INT64_MIN)}};
      for (int64_t bound = -1; bound < 14; ++bound) runs.push_back({int64_scalar(bound)});
      EXPECT_TRUE(matches_reference_on_each(build, runs));
    }
  }
}

TEST(CountTurns, LeavesALoopThatDataEnds) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(100, nullptr, {x[0]}, [&](Dim, const Values& s) {
      Value* next = b.map(Fn::Mul, {s[0], number(b, 2)});
      return Turn{b.map(Fn::Less, {next, number(b, 50)}), {next}, {next}};
    });
  };
  EXPECT_FALSE(is_counted(first_loop(optimized(build, {floats({})}))));
  EXPECT_TRUE(matches_reference_on_each(
      build, {{tensor_of(DType::Float32, {}, {1})}, {tensor_of(DType::Float32, {}, {1e-9})}}));
}

TEST(HoistInvariants, WhatCouldFailIsNotRunForALoopWithNoTurns) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(b.read_sizes(x[0])[0], nullptr, {x[1]}, [&](Dim, const Values& s) {
      Value* picked = b.add(Gather{0}, {x[1], x[2]});
      Value* third = b.add(Gather{0}, {x[1], b.size(2)});
      Value* terms = b.map(Fn::Add, {b.map(Fn::Exp, {x[1]}), b.map(Fn::Add, {picked, third})});
      return Turn{nullptr, {b.map(Fn::Add, {s[0], terms})}, {}};
    });
  };
  EXPECT_EQ(count_of(body_of(optimized(build, {integers({}), floats({kAny}), integers({})})), Fn::Exp), 0);
  Random random(2);
  EXPECT_TRUE(matches_reference_on_each(build, {{int64_scalar(0), random.floats({1}), int64_scalar(99)},
                                                {int64_scalar(3), random.floats({4}), int64_scalar(-1)}}));
}

TEST(BatchTurns, ReadingPastTheLastRowIsStillAnError) {
  const auto build = [](Builder& b, const Values& x) {
    return b.loop(5, nullptr, {}, [&](Dim turn, const Values&) {
      return Turn{nullptr, {}, {b.matmul(b.add(Gather{0}, {x[0], b.sizes({turn})}), weights(b, {3, 2}))}};
    });
  };
  CpuProgram program(build_module(build, {floats({kAny, 3})}));
  Random random(3);
  EXPECT_THAT(error_of([&] { program.run({random.floats({4, 3})}); }), testing::HasSubstr("index 4 is out of range"));
  EXPECT_EQ(program.run({random.floats({6, 3})})[0].tensor().shape, (Extents{5, 1, 2}));
}

TEST(BatchTurns, SplitsAProductOfInputAndStateReadBackwards) {
  const auto build = [](Builder& b, const Values& x) {
    const Dim steps = x[0]->dim(0);
    return b.loop(steps, nullptr, {b.zeros(DType::Float32, {2, 4})}, [&](Dim turn, const Values& s) {
      Value* row = b.squeeze(b.slice(x[0], 0, steps - 1 - turn, 1), 0);
      Value* state = b.map(Fn::Tanh, {b.matmul(b.concat({row, s[0]}, 1), weights(b, {7, 4}))});
      return Turn{nullptr, {state}, {state}};
    });
  };
  EXPECT_EQ(count_of<Concat>(*optimized(build, {floats({kAny, 2, 3})}).graph), 0);
  Random random(4);
  EXPECT_TRUE(matches_reference_on_each(build, {{random.floats({6, 2, 3})}, {random.floats({0, 2, 3})}}));
}

TEST(KeepLastTurn, LeavesAStackOfWhichAnotherRowIsRead) {
  for (const int64_t row : {2, 3}) {
    const auto build = [&](Builder& b, const Values& x) {
      const Values results = b.loop(4, nullptr, {x[0]}, [&](Dim, const Values& s) {
        return Turn{nullptr, {b.map(Fn::Sin, {s[0]})}, {b.map(Fn::Exp, {s[0]})}};
      });
      return Values{b.slice(results[1], 0, row, 1)};
    };
    const Module module = optimized(build, {floats({3})});
    EXPECT_EQ(first_loop(module).outputs.size() - body_of(module).parameters.size(), row == 3 ? 0 : 1);
    EXPECT_TRUE(matches_reference(build, {Random(5).floats({3})}));
  }
}

}  // namespace
}  // namespace ranvier::test
