#include "plan/plan.h"

#include <algorithm>

#include "cpu/device.h"
#include "support/graphs.h"

namespace ranvier::test {
namespace {

using namespace ir;
using plan::Step;
using plan::Task;

plan::Plan plan_of(const Module& module) { return plan::make_plan(module, *cpu::make_device(1)); }

int64_t tasks_in(const plan::Routine& routine, Task::Kind kind) {
  return std::ranges::count_if(
      routine.steps, [&](const Step& step) { return step.kind == Step::Kind::Compute && step.task.kind == kind; });
}

TEST(View, ReshapesWithoutACopyOnlyWhereStridesAllow) {
  SymbolTable symbols;
  const Dim n = symbols.symbol("n");
  const plan::View heads = transposed(plan::dense_view(0, DType::Float32, {n, 4, 6}), {1, 0, 2});
  EXPECT_EQ(reshaped(heads, {2, 2, n, 3, 2}).value_or(plan::View{}).strides, (Dims{12, 6, 24, 2, 1}));
  EXPECT_FALSE(reshaped(heads, {4, 6 * n}));
  EXPECT_TRUE(has_layout(heads, plan::Layout::Rows));
  EXPECT_FALSE(has_layout(heads, plan::Layout::Dense));
}

TEST(Plan, AProductTakesItsBiasAddendAndActivation) {
  const auto build = [](Builder& b, const Values& x) {
    Value* sum = b.map(Fn::Add, {x[0], b.map(Fn::Add, {b.matmul(x[0], weights(b, {8, 8})), weights(b, {8})})});
    return Values{b.map(Fn::Relu, {sum})};
  };
  const Module module = build_module(build, {floats({kAny, 8})});
  const plan::Plan plan = plan_of(module);
  EXPECT_EQ(tasks_in(plan.main, Task::Kind::Formula), 0);
  const plan::Epilogue& epilogue = plan.main.steps.back().task.epilogue;
  EXPECT_TRUE(epilogue.bias && epilogue.has_addend && epilogue.activation == Fn::Relu);
  EXPECT_TRUE(matches_reference(build, {Random(1).floats({3, 8})}));
}

TEST(Plan, GatesAreOneFormulaThatWritesStraightIntoAConcatenation) {
  const auto build = [](Builder& b, const Values& x) {
    Value* gate = b.map(Fn::Sigmoid, {b.slice(x[0], 1, 0, 4)});
    Value* update = b.map(Fn::Tanh, {b.slice(x[0], 1, 4, 4)});
    return Values{b.concat({b.map(Fn::Mul, {gate, update}), b.map(Fn::Sub, {gate, update})}, 1)};
  };
  const Module module = build_module(build, {floats({kAny, 8})});
  const plan::Plan plan = plan_of(module);
  EXPECT_LE(tasks_in(plan.main, Task::Kind::Formula), 1);
  EXPECT_EQ(tasks_in(plan.main, Task::Kind::Copy), 0);
  EXPECT_TRUE(matches_reference(build, {Random(2).floats({70, 8})}));
}

TEST(Plan, ALongChainTakesTwoBlocks) {
  const auto build = [](Builder& b, const Values& x) {
    Value* y = x[0];
    for (int layer = 0; layer < 20; ++layer) y = b.matmul(y, weights(b, {8, 8}, layer));
    return Values{y};
  };
  const Module module = build_module(build, {floats({kAny, 8})});
  EXPECT_EQ(std::ranges::count(plan_of(module).blocks, plan::Block::Kind::Arena, &plan::Block::kind), 2);
}

TEST(Plan, ACarriedTensorIsUpdatedInPlaceUnlessItsOldContentsAreRead) {
  for (const bool reads_old : {false, true}) {
    const auto build = [&](Builder& b, const Values& x) {
      return b.loop(x[0]->dim(0), nullptr, {x[0]}, [&](Dim turn, const Values& s) {
        Value* row = b.map(Fn::Exp, {b.slice(x[0], 0, turn, 1)});
        Value* next = b.add(ScatterNd{}, {s[0], b.reshape(b.size(turn), {1, 1}), row});
        return Turn{nullptr, {next}, {b.map(Fn::Sub, {next, reads_old ? s[0] : x[0]})}};
      });
    };
    const Module module = build_module(build, {floats({kAny, 3})});
    const plan::Plan plan = plan_of(module);
    const auto loop = std::ranges::find(plan.main.steps, Step::Kind::Loop, &Step::kind);
    EXPECT_EQ(loop->routines[0].steps.back().assignment.swaps.size(), reads_old ? 1 : 0);
    Random random(4);
    EXPECT_TRUE(matches_reference_on_each(build, {{random.floats({4, 3})}, {random.floats({9, 3})}}));
  }
}

TEST(Plan, ACacheGrowsInPlaceOnAnyAxis) {
  for (const int64_t axis : {0, 1, 2}) {
    const auto build = [&](Builder& b, const Values& x) {
      return b.loop(b.read_sizes(x[1])[0], nullptr, {x[0]}, [&](Dim, const Values& s) {
        Value* added = b.map(Fn::Cos, {b.reduce(Reduction::Mean, s[0], {axis})});
        return Turn{nullptr, {b.concat({s[0], added}, axis)}, {}};
      });
    };
    const Module module = build_module(build, {floats({2, 2, 2}), integers({})});
    const plan::Plan plan = plan_of(module);
    const auto loop = std::ranges::find(plan.main.steps, Step::Kind::Loop, &Step::kind);
    EXPECT_EQ(std::ranges::count(loop->routines[0].steps, Step::Kind::Reserve, &Step::kind), 1);
    Random random(3);
    EXPECT_TRUE(matches_reference_on_each(build, {{random.floats({2, 3, 2}), int64_scalar(9)},
                                                  {random.floats({4, 1, 5}), int64_scalar(0)},
                                                  {random.floats({3, 2, 4}), int64_scalar(40)}}));
  }
}

}  // namespace
}  // namespace ranvier::test
