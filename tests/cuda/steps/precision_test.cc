#include <gmock/gmock.h>

#include "cuda/steps/cases.h"
#include "support/graphs.h"

namespace ranvier::test {
namespace {

using cuda::Precision;
using ir::Fn;
using ir::Values;
using testing::ContainsRegex;
using testing::Not;

std::string plan_of(const BuildFunction& build, const Data& inputs, Precision precision = Precision::Fp16) {
  return GpuProgram(build_module(build, types_of(inputs)), {.precision = precision}).plan();
}

ir::Value* layer(Builder& b, ir::Value* x, int64_t columns, uint64_t seed) {
  const Tensor w = Random(seed).tensor(DType::Float32, {x->dim(-1).constant(), columns}, -0.3, 0.3);
  return b.map(Fn::Add, {b.matmul(x, b.constant(w)), weights(b, {columns}, seed)});
}

TEST(Precision, LayersStayNarrowWithTheirEpilogues) {
  const BuildFunction build = [](Builder& b, const Values& x) {
    ir::Value* first = b.map(Fn::Relu, {layer(b, x[0], 32, 1)});
    ir::Value* sum = b.map(Fn::Add, {layer(b, first, 32, 2), first});
    return Values{layer(b, b.add(ir::Normalize{1e-5, false}, {sum}), 8, 3)};
  };
  const Data inputs{Random(1).floats({3, 16})};
  EXPECT_TRUE(gpu_matches_reference(build, inputs, {.tolerance = {1e-2, 1e-2}, .precision = Precision::Fp16}));
  const std::string plan = plan_of(build, inputs);
  EXPECT_THAT(plan, ContainsRegex("matmul .bias, addend. .[a-z0-9]+:float16"));
  EXPECT_THAT(plan, ContainsRegex("normalize .[a-z0-9]+:float16"));
  EXPECT_THAT(plan, ContainsRegex("return [a-z0-9]+:float32"));
  EXPECT_THAT(plan_of(build, inputs, Precision::Tf32), Not(ContainsRegex("float16")));
}

TEST(Precision, AMaskDoesNotTurnIntoNan) {
  const BuildFunction build = [](Builder& b, const Values& x) {
    ir::Value* mask = b.map(Fn::Mul, {x[1], number(b, -3.4e38)});
    return Values{b.add(ir::Attention{0.25}, {x[0], x[0], x[0], mask})};
  };
  // The second sequence is masked whole.
  const Data inputs{Random(2).floats({2, 5, 16}), tensor_of(DType::Float32, {2, 1, 5}, {0, 0, 0, 1, 1, 1, 1, 1, 1, 1})};
  EXPECT_TRUE(gpu_matches_reference(build, inputs, {.tolerance = {2e-2, 2e-2}, .precision = Precision::Bf16}));
  EXPECT_THAT(plan_of(build, inputs, Precision::Bf16), ContainsRegex("attention .[a-z0-9]+:bfloat16"));
}

TEST(Precision, SumsAndSquaresStayWide) {
  const BuildFunction build = [](Builder& b, const Values& x) {
    ir::Value* y = layer(b, x[0], 32, 1);
    return Values{b.reduce(ir::Reduction::Sum, b.map(Fn::Mul, {y, y}), {1})};
  };
  EXPECT_TRUE(gpu_matches_reference(build, {Random(3).tensor(DType::Float32, {2, 16}, 1000, 2000)},
                                    {.tolerance = {0, 1e-2}, .precision = Precision::Fp16}));
}

TEST(Precision, IndicesAndLargeWeightsStayWide) {
  const Data inputs{Random(4).floats({2, 16})};
  const BuildFunction index = [](Builder& b, const Values& x) {
    return Values{b.cast(b.map(Fn::Floor, {layer(b, x[0], 8, 1)}), DType::Int64)};
  };
  EXPECT_THAT(plan_of(index, inputs), Not(ContainsRegex("float16")));
  const BuildFunction large = [](Builder& b, const Values& x) {
    return Values{b.matmul(x[0], b.constant(Random(5).tensor(DType::Float32, {16, 8}, 0, 1e5)))};
  };
  EXPECT_THAT(plan_of(large, inputs), Not(ContainsRegex("float16")));
}

}  // namespace
}  // namespace ranvier::test
