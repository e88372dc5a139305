#include <cmath>

#include "support/graphs.h"

namespace ranvier::test {
namespace {

using namespace ir;

Value* times(Builder& b, Value* x, double factor) { return b.map(Fn::Mul, {x, number(b, factor)}); }
Value* plus(Builder& b, Value* x, double addend) { return b.map(Fn::Add, {x, number(b, addend)}); }

// Whether the passes make a node of this function, which must not change the results either way.
bool becomes(Fn fn, const BuildFunction& build) {
  EXPECT_TRUE(matches_reference(build, {Random(1).tensor(DType::Float32, {5, 5}, -4, 4)}));
  return count_of(*optimized(build, {floats({5, 5})}).graph, fn) == 1;
}

TEST(RecognizeActivations, GeluInAnyOrderButNotWithOtherConstants) {
  const auto gelu = [](double divisor, bool halves_first) {
    return [=](Builder& b, const Values& x) {
      Value* gate = plus(b, b.map(Fn::Erf, {b.map(Fn::Div, {x[0], number(b, divisor)})}), 1);
      return Values{halves_first ? b.map(Fn::Mul, {gate, times(b, x[0], 0.5)})
                                 : times(b, b.map(Fn::Mul, {x[0], gate}), 0.5)};
    };
  };
  EXPECT_TRUE(becomes(Fn::Gelu, gelu(std::sqrt(2), true)));
  EXPECT_TRUE(becomes(Fn::Gelu, gelu(std::sqrt(2), false)));
  EXPECT_FALSE(becomes(Fn::Gelu, gelu(1.4142, false)));
}

TEST(RecognizeActivations, TanhGeluAndHardSwish) {
  EXPECT_TRUE(becomes(Fn::GeluTanh, [](Builder& b, const Values& x) {
    Value* polynomial = b.map(Fn::Add, {x[0], times(b, b.map(Fn::Pow, {x[0], number(b, 3)}), 0.044715)});
    return Values{
        b.map(Fn::Mul, {times(b, x[0], 0.5), plus(b, b.map(Fn::Tanh, {times(b, polynomial, 0.7978845608)}), 1)})};
  }));
  EXPECT_TRUE(becomes(Fn::HardSwish, [](Builder& b, const Values& x) {
    return Values{
        b.map(Fn::Mul, {x[0], b.map(Fn::Clip, {plus(b, times(b, x[0], 1.0 / 6), 0.5), number(b, 0), number(b, 1)})})};
  }));
}

TEST(RecognizeActivations, SiluOnlyOfTheSameOperand) {
  const auto gated = [](double slope) {
    return [=](Builder& b, const Values& x) {
      return Values{b.map(Fn::Mul, {b.map(Fn::Sigmoid, {times(b, x[0], slope)}), x[0]})};
    };
  };
  EXPECT_TRUE(becomes(Fn::Silu, gated(1)));
  EXPECT_FALSE(becomes(Fn::Silu, gated(1.702)));
}

TEST(RecognizeActivations, LogSoftmaxOnlyOfTheShiftedInput) {
  for (const bool from_shifted : {true, false}) {
    const auto build = [&](Builder& b, const Values& x) {
      Value* shifted = b.map(Fn::Sub, {x[0], b.reduce(Reduction::Max, x[0], {1})});
      Value* log = b.map(Fn::Log, {b.reduce(Reduction::Sum, b.map(Fn::Exp, {shifted}), {1})});
      return Values{b.map(Fn::Sub, {from_shifted ? shifted : x[0], log})};
    };
    EXPECT_EQ(count_of<Softmax>(*optimized(build, {floats({4, 4})}).graph), from_shifted ? 1 : 0);
    EXPECT_TRUE(matches_reference(build, {Random(1).tensor(DType::Float32, {4, 4}, -4, 4)}));
  }
}

TEST(RecognizeActivations, SoftmaxOnlyOverOneAxis) {
  for (const int64_t summed : {0, 1}) {
    const auto build = [&](Builder& b, const Values& x) {
      Value* exp = b.map(Fn::Exp, {b.map(Fn::Sub, {x[0], b.reduce(Reduction::Max, x[0], {1})})});
      return Values{b.map(Fn::Div, {exp, b.reduce(Reduction::Sum, exp, {summed})})};
    };
    EXPECT_EQ(count_of<Softmax>(*optimized(build, {floats({4, 4})}).graph), summed);
    EXPECT_TRUE(matches_reference(build, {Random(2).floats({4, 4})}));
  }
}

TEST(RecognizeNormalization, TakesGainAndBiasButNotAnotherAxis) {
  for (const int64_t axis : {0, 1}) {
    const auto build = [&](Builder& b, const Values& x) {
      Value* d = b.map(Fn::Sub, {x[0], b.reduce(Reduction::Mean, x[0], {axis})});
      Value* variance = b.reduce(Reduction::Mean, b.map(Fn::Pow, {d, number(b, 2)}), {axis});
      Value* unit = b.map(Fn::Div, {d, b.map(Fn::Sqrt, {plus(b, variance, 1e-3)})});
      return Values{b.map(Fn::Add, {b.map(Fn::Mul, {weights(b, {6}), unit}), weights(b, {6}, 2)})};
    };
    const Module module = optimized(build, {floats({6, 6})});
    EXPECT_EQ(count_of<Normalize>(*module.graph), axis);
    EXPECT_EQ(count_of(*module.graph, Fn::Sqrt) + count_of(*module.graph, Fn::Div) == 0, axis == 1);
    EXPECT_TRUE(matches_reference(build, {Random(3).floats({6, 6})}));
  }
}

TEST(RecognizeAttention, KeepsFullyMaskedRowsAsTheyWere) {
  Random random(4);
  const Tensor mask = tensor_of(DType::Float32, {2, 3}, {0, -INFINITY, 0, -INFINITY, -INFINITY, -INFINITY});
  const Data inputs = {random.floats({2, 2, 8}), random.floats({2, 8, 3}), random.floats({2, 3, 5}), mask};
  for (const bool guarded : {false, true}) {
    for (const bool shows_weights : {false, true}) {
      const auto build = [&](Builder& b, const Values& x) {
        Value* scores = b.map(Fn::Div, {b.matmul(times(b, x[0], 0.5), x[1]), number(b, 3)});
        Value* p = b.add(Softmax{2}, {b.map(Fn::Add, {x[3], scores})});
        if (guarded) p = b.map(Fn::Select, {b.map(Fn::IsNan, {p}), number(b, 0), p});
        return shows_weights ? Values{b.matmul(p, x[2]), p} : Values{b.matmul(p, x[2])};
      };
      const Module module = optimized(build, {floats({2, 2, 8}), floats({2, 8, 3}), floats({2, 3, 5}), floats({2, 3})});
      EXPECT_EQ(count_of<Attention>(*module.graph), shows_weights ? 0 : 1);
      EXPECT_TRUE(matches_reference(build, inputs));
    }
  }
}

// As in a decoder, each of whose caches is an input with a length of its own.
TEST(RecognizeAttention, LetsTheMaskDecideHowManyQueriesAndKeysThereAre) {
  const auto build = [](Builder& b, const Values& x) {
    return Values{b.matmul(b.add(Softmax{1}, {b.map(Fn::Add, {b.matmul(x[0], x[1]), x[3]})}), x[2])};
  };
  const Module module =
      optimized(build, {floats({kAny, 8}), floats({8, kAny}), floats({kAny, 5}), floats({kAny, kAny})});
  EXPECT_EQ(count_of<Attention>(*module.graph), 1);
  Random random(5);
  std::vector<Data> runs;
  for (const auto& [queries, keys, rows, columns] : {std::array{6, 3, 6, 3}, {1, 1, 7, 4}, {2, 9, 1, 1}}) {
    runs.push_back({random.floats({queries, 8}), random.floats({8, keys}), random.floats({std::max(keys, columns), 5}),
                    random.floats({rows, columns})});
  }
  EXPECT_TRUE(matches_reference_on_each(build, runs));
}

}  // namespace
}  // namespace ranvier::test
