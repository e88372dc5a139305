#include <gmock/gmock.h>

#include "cuda/steps/cases.h"
#include "support/graphs.h"

namespace ranvier::test {
namespace {

using ir::Fn;
using ir::Values;

constexpr const char* kOneKernel = "loop.persistent";

ir::Value* times(Builder& b, ir::Value* x, int64_t columns, uint64_t seed) {
  const int64_t depth = x->dim(-1).constant();
  return b.matmul(x, b.constant(Random(seed).tensor(DType::Float32, {depth, columns}, -1.0 / depth, 1.0 / depth)));
}

ir::Value* row_of(Builder& b, ir::Value* x, Dim turn) { return b.squeeze(b.slice(x, 0, turn, 1), 0); }

// Over [turns, batch, 4 * units], backwards, with every state kept.
BuildFunction lstm(int64_t units) {
  return [units](Builder& b, const Values& x) {
    ir::Value* zeros = b.zeros(DType::Float32, {x[0]->dim(1), units});
    return b.loop(x[0]->dim(0), nullptr, {zeros, zeros}, [&](Dim turn, const Values& state) {
      ir::Value* biased = b.map(Fn::Add, {times(b, state[0], 4 * units, 1), weights(b, {4 * units})});
      ir::Value* gates = b.map(Fn::Add, {biased, row_of(b, x[0], x[0]->dim(0) - 1 - turn)});
      const auto gate = [&](int64_t index, Fn fn) { return b.map(fn, {b.slice(gates, 1, index * units, units)}); };
      ir::Value* cell = b.map(Fn::Add, {b.map(Fn::Mul, {gate(0, Fn::Sigmoid), state[1]}),
                                        b.map(Fn::Mul, {gate(1, Fn::Sigmoid), gate(2, Fn::Tanh)})});
      ir::Value* hidden = b.map(Fn::Mul, {gate(3, Fn::Sigmoid), b.map(Fn::Tanh, {cell})});
      return Turn{nullptr, {hidden, cell}, {hidden}};
    });
  };
}

TEST(PersistentLoop, RunsAnLstmForAnyBatchAndLength) {
  Random random(1);
  // The last has more weights than registers.
  for (const int64_t units : {3, 128}) {
    const std::vector<Data> runs{
        {random.floats({4, 3, 4 * units})}, {random.floats({5, 1, 4 * units})}, {random.floats({0, 2, 4 * units})}};
    EXPECT_TRUE(gpu_matches_reference_on_each(lstm(units), runs, {.kernel = kOneKernel}));
  }
  // The batch is as large as the state is wide.
  EXPECT_TRUE(matches_in_any_order(lstm(16), {random.floats({3, 16, 64})}, {.kernel = kOneKernel}));
}

TEST(PersistentLoop, TakesSeveralProductsAndAMaskByLength) {
  const BuildFunction build = [](Builder& b, const Values& x) {
    return b.loop(x[0]->dim(0), nullptr, {x[1]}, [&](Dim turn, const Values& state) {
      ir::Value* joined = b.concat({state[0], row_of(b, x[0], turn)}, 1);
      ir::Value* inner = b.map(Fn::Relu, {times(b, joined, 70, 1)});
      ir::Value* next = b.map(Fn::Tanh, {times(b, inner, 6, 2)});
      return Turn{nullptr, {b.map(Fn::Select, {b.map(Fn::Less, {b.size(turn), x[2]}), next, state[0]})}, {}};
    });
  };
  Random random(2);
  const Data inputs{random.floats({5, 3, 7}), random.floats({3, 6}), Tensor::of<int64_t>({3, 1}, {5, 0, 2})};
  EXPECT_TRUE(matches_in_any_order(build, inputs, {.optimize = false, .kernel = kOneKernel}));
}

TEST(PersistentLoop, LeavesABodyThatMixesSequencesToTheGraph) {
  const BuildFunction build = [](Builder& b, const Values& x) {
    return b.loop(3, nullptr, {x[0]}, [&](Dim /*turn*/, const Values& state) {
      return Turn{nullptr, {b.map(Fn::Add, {times(b, state[0], 8, 1), b.transpose(state[0], {1, 0})})}, {}};
    });
  };
  const Data inputs{Random(3).floats({8, 8})};
  EXPECT_TRUE(gpu_matches_reference(build, inputs));
  EXPECT_THAT(GpuProgram(build_module(build, types_of(inputs))).plan(), testing::Not(testing::HasSubstr(kOneKernel)));
}

}  // namespace
}  // namespace ranvier::test
