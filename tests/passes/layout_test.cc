#include <numeric>

#include "support/graphs.h"

namespace ranvier::test {
namespace {

using namespace ir;

// As a channels-first convolution is lowered.
Value* convolve(Builder& b, Value* x, int64_t filters, uint64_t seed) {
  const Conv conv{{{1, 1}, {1, 1}, {1, 1}, {1, 1}}};
  Value* kernel = weights(b, {filters, x->dim(1).constant(), 3, 3}, seed);
  return b.move_axis(b.add(conv, {b.move_axis(x, 1, 3), kernel}), 3, 1);
}

Values block(Builder& b, const Values& x) {
  Value* y = convolve(b, x[0], 4, 1);
  y = b.map(Fn::Relu, {b.map(Fn::Add, {b.map(Fn::Mul, {y, weights(b, {4, 1, 1}, 2)}), weights(b, {4, 1, 1}, 3)})});
  y = b.map(Fn::Mul, {y, b.map(Fn::Sigmoid, {b.reduce(Reduction::Mean, y, {2, 3})})});
  y = b.concat({y, b.map(Fn::Add, {y, convolve(b, y, 4, 4)})}, 1);
  y = b.add(Pad{PadMode::Constant, {0, 0, 1, 0}, {0, 0, 2, 1}}, {y, number(b, 0)});
  return {convolve(b, y, 2, 5)};
}

TEST(LayoutPasses, LeaveOneTransposeAtEachEndOfAConvolutionalBlock) {
  const Module module = optimized(block, {floats({kAny, 3, kAny, kAny})});
  EXPECT_EQ(count_of<Transpose>(*module.graph), 2);
  EXPECT_EQ(count_of<Pad>(*module.graph), 0);
  EXPECT_EQ(count_of(*module.graph, Fn::Mul), 1) << "the scale is in the weights, and only the gate is left";
  Random random(1);
  EXPECT_TRUE(matches_reference_on_each(block, {{random.floats({1, 3, 5, 4})}, {random.floats({2, 3, 3, 6})}},
                                        {.tolerance = {1e-4, 1e-4}}));
}

TEST(FoldIntoWeights, LeavesPaddingThatCropsOrIsNotZero) {
  for (const auto& [before, fill] : {std::pair(-1, 0.0), std::pair(1, 2.0)}) {
    const Pad pad{PadMode::Constant, {0, 0, before, 0}, {0, 0, 0, 0}};
    const auto build = [&, value = fill](Builder& b, const Values& x) {
      return Values{convolve(b, b.add(pad, {x[0], number(b, value)}), 2, 1)};
    };
    EXPECT_TRUE(matches_reference(build, {Random(2).floats({1, 2, 4, 4})}));
  }
}

TEST(GateWeights, ScalesTheWeightsWhereTheyAreSmallerThanTheImage) {
  const auto gated = [](int64_t stride) {
    return [stride](Builder& b, const Values& x) {
      Value* gate = b.map(Fn::Sigmoid, {b.reduce(Reduction::Mean, x[0], {1, 2})});
      const Conv pointwise{{{stride, stride}, {1, 1}, {0, 0}, {0, 0}}};
      Value* y = b.add(pointwise, {b.map(Fn::Mul, {gate, x[0]}), weights(b, {3, 5, 1, 1})});
      return Values{b.map(Fn::Relu, {b.map(Fn::Add, {y, weights(b, {3})})})};
    };
  };
  EXPECT_EQ(count_of<Conv>(*optimized(gated(1), {floats({kAny, 8, 9, 5})}).graph), 0);
  EXPECT_EQ(count_of<Conv>(*optimized(gated(1), {floats({kAny, 2, 2, 5})}).graph), 1);
  EXPECT_EQ(count_of<Conv>(*optimized(gated(2), {floats({kAny, 8, 9, 5})}).graph), 1);
  Random random(7);
  for (const int64_t batch : {0, 1, 3}) EXPECT_TRUE(matches_reference(gated(1), {random.floats({batch, 8, 9, 5})}));
  EXPECT_TRUE(matches_reference_on_each(gated(1), {{random.floats({1, 8, 9, 5})}, {random.floats({2, 1, 3, 5})}}));
}

TEST(UnflattenProducts, RemovesTheReshapesAroundALayer) {
  const auto build = [](Builder& b, const Values& x) {
    Value* flat = b.reshape(x[0], {x[0]->dim(0) * 3, 5});
    Value* y = b.map(Fn::Add, {b.matmul(flat, weights(b, {5, 4})), weights(b, {4})});
    return Values{b.map(Fn::Relu, {b.reshape(y, {x[0]->dim(0), 3, 4})})};
  };
  EXPECT_EQ(count_of<Reshape>(*optimized(build, {floats({kAny, 3, 5})}).graph), 0);
  EXPECT_TRUE(matches_reference(build, {Random(5).floats({2, 3, 5})}));
}

TEST(FloatIntegerProducts, StayExactWhereTheWholeSumIsBeyondFloat32) {
  Random random(6);
  const Tensor right = random.tensor(DType::Int8, {1031, 5}, -128, -120);
  const auto build = [&](Builder& b, const Values& x) {
    Value* centered = b.map(Fn::Sub, {b.cast(b.constant(right), DType::Int32), b.integer(DType::Int32, 127)});
    return Values{b.matmul(b.cast(x[0], DType::Int32), centered)};
  };
  EXPECT_TRUE(matches_reference(build, {random.tensor(DType::UInt8, {3, 1031}, 250, 255)}, {.kernel = "mat_mul"}));
  EXPECT_TRUE(matches_reference(
      MatMul{}, {random.tensor(DType::Int32, {2, 9}, 1e4, 2e4), random.tensor(DType::Int32, {9, 2}, 1e3, 1e4)}));
}

TEST(MergeProducts, JoinsTheLayersThatAreSplitIntoHeads) {
  const auto build = [](Builder& b, const Values& x) {
    const auto heads = [&](Value* y) { return b.reshape(y, {y->dim(0), 2, floor_div(y->dim(1), 2)}); };
    Value* plain = heads(b.matmul(x[0], weights(b, {5, 4}, 1)));
    Value* activated = b.map(Fn::Relu, {b.matmul(x[0], weights(b, {5, 4}, 2))});
    Value* biased = heads(b.map(Fn::Add, {weights(b, {6}, 3), b.matmul(x[0], weights(b, {5, 6}, 4))}));
    return Values{plain, activated, biased};
  };
  EXPECT_EQ(count_of<MatMul>(*optimized(build, {floats({kAny, 5})}).graph), 2);
  EXPECT_TRUE(matches_reference(build, {Random(4).floats({3, 5})}));
}

TEST(SinkTransposes, KeepsTheOrderOfElementsThroughAnyReshape) {
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const Extents shape = random.shape(random.integer(2, 5), 1, 4);
    Ints perm(shape.size());
    std::iota(perm.begin(), perm.end(), 0);
    for (size_t i = 1; i < perm.size(); ++i) std::swap(perm[i], perm[random.integer(0, i)]);
    Shape target;
    for (int64_t left = element_count(shape); left > 1 || target.empty();) {
      const int64_t size = random.integer(1, 6);
      if (left % size != 0 || (size == 1 && target.size() > 4)) continue;
      target.emplace_back(size);
      left /= size;
    }
    const auto build = [&](Builder& b, const Values& x) {
      return Values{b.map(Fn::Neg, {b.reshape(b.transpose(x[0], perm), target)})};
    };
    ASSERT_TRUE(matches_reference(build, {random.floats(shape)}));
  }
}

}  // namespace
}  // namespace ranvier::test
