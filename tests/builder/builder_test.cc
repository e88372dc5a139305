#include <gmock/gmock.h>

#include "base/error.h"
#include "support/graphs.h"

namespace ranvier::test {
namespace {

using namespace ir;
using testing::HasSubstr;

class BuilderTest : public testing::Test {
 protected:
  Module module_;
  Builder b_{module_};
  Value* x_ = b_.parameter(floats({kAny, 4, kAny}), "x");
  Value* shape_ = b_.sizes(x_->shape());
};

TEST_F(BuilderTest, ShapeArithmeticLeavesNoNodeBehind) {
  Value* batch = b_.add(Gather{0}, {b_.cast(shape_, DType::Int32), b_.sizes({0})});
  Value* rest = b_.reduce(Reduction::Product, b_.slice(shape_, 0, 1, 2), {0});
  Value* flat = b_.reshape(x_, b_.read_sizes(b_.concat({b_.cast(batch, DType::Int64), rest}, 0)));
  EXPECT_EQ(flat->shape(), (Shape{x_->dim(0), 4 * x_->dim(2)}));
  b_.finish({flat});
  EXPECT_EQ(module_.graph->nodes.size(), 1);
}

TEST_F(BuilderTest, SizesThatAreKnownSurviveBeingJoinedWithData) {
  Value* data = b_.parameter(Type::tensor(DType::Int32, {2}), "size");
  const Dims sizes = b_.read_sizes(b_.concat({b_.cast(b_.slice(shape_, 0, 0, 2), DType::Int32), data}, 0));
  EXPECT_EQ(sizes[0], x_->dim(0));
  EXPECT_EQ(sizes[1], 4);
  EXPECT_TRUE(sizes[2].is_symbol());
}

TEST_F(BuilderTest, FoldsConstantsAndMergesRepeats) {
  EXPECT_EQ(uniform_value(b_.map(Fn::Add, {number(b_, 2), number(b_, 3)})), 5);
  EXPECT_EQ(b_.map(Fn::Tanh, {x_}), b_.map(Fn::Tanh, {x_}));
  EXPECT_EQ(b_.transpose(b_.transpose(x_, {2, 0, 1}), {1, 2, 0}), x_);
  EXPECT_EQ(b_.map(Fn::Mul, {number(b_, 1), x_}), x_);
}

TEST_F(BuilderTest, KeepsWhatNanInfinityAndNegativeZeroCanTellApart) {
  EXPECT_TRUE(mapped_by(b_.map(Fn::Mul, {x_, number(b_, 0)}), Fn::Mul));
  EXPECT_TRUE(mapped_by(b_.map(Fn::Add, {x_, number(b_, 0)}), Fn::Add));
  EXPECT_TRUE(mapped_by(b_.map(Fn::Sub, {x_, x_}), Fn::Sub));
}

TEST_F(BuilderTest, LeavesLargeConstantsForLaterAndHugeOnesForRunTime) {
  Value* transposed = b_.transpose(weights(b_, {300, 200}), {1, 0});
  EXPECT_TRUE(transposed->is_constant);
  EXPECT_TRUE(made_by<Transpose>(transposed));
  EXPECT_EQ(b_.contents(transposed).value_or(Tensor{}).shape, (Extents{200, 300}));
  EXPECT_FALSE(b_.zeros(DType::Float32, {1 << 20, 1 << 20})->is_constant);
}

TEST_F(BuilderTest, ACarriedSizeThatChangesBecomesASymbol) {
  const Values results = b_.loop(5, nullptr, {x_}, [&](Dim, const Values& carried) {
    return Turn{nullptr, {b_.concat({carried[0], x_}, 1)}, {}};
  });
  EXPECT_EQ(results[0]->dim(0), x_->dim(0));
  EXPECT_TRUE(results[0]->dim(1).is_symbol());
}

TEST_F(BuilderTest, BranchesThatDifferInRankGiveABox) {
  Value* flag = b_.parameter(Type::tensor(DType::Bool, {}), "flag");
  const Values results = b_.branch(
      flag, [&] { return Values{x_}; }, [&] { return Values{b_.unsqueeze(x_, 0)}; });
  EXPECT_EQ(results[0]->type.kind, Type::Kind::Boxed);
}

TEST_F(BuilderTest, RemovesCarriedValuesThatNothingNeeds) {
  const Values results = b_.loop(x_->dim(0), nullptr, {x_, x_}, [&](Dim, const Values& carried) {
    return Turn{nullptr, {b_.map(Fn::Exp, {carried[0]}), b_.map(Fn::Tanh, {carried[1]})}, {carried[0]}};
  });
  b_.finish({results[1]});
  EXPECT_EQ(first_loop(module_).outputs.size(), 1);
  EXPECT_EQ(count_of(*module_.graph, Fn::Exp), 0);
}

TEST(Branch, ThatCannotBeValidFailsOnlyWhenItIsEntered) {
  const auto build = [](Builder& b, const Values& x) {
    return b.branch(
        x[1], [&] { return Values{b.squeeze(x[0], 0)}; }, [&] { return Values{b.map(Fn::Neg, {x[0]})}; });
  };
  CpuProgram program(build_module(build, {floats({2}), Type::tensor(DType::Bool, {})}));
  const Tensor x = tensor_of(DType::Float32, {2}, {1, 2});
  EXPECT_THAT(error_of([&] { program.run({x, tensor_of(DType::Bool, {}, {1})}); }), HasSubstr("cannot be squeezed"));
  EXPECT_TRUE(agree(program.run({x, tensor_of(DType::Bool, {}, {0})})[0], tensor_of(DType::Float32, {2}, {-1, -2})));
}

TEST(Sizes, ASizeDividedByItselfIsZeroWhereItIsZero) {
  const auto build = [](Builder& b, const Values& x) {
    Value* size = b.size(b.read_sizes(x[0], kSizeRange)[0]);
    return Values{b.map(Fn::Div, {size, size})};
  };
  CpuProgram program(build_module(build, {integers({1})}));
  EXPECT_TRUE(agree(program.run({Tensor::of<int64_t>({1}, {0})})[0], int64_scalar(0)));
  EXPECT_TRUE(agree(program.run({Tensor::of<int64_t>({1}, {3})})[0], int64_scalar(1)));
}

TEST(Sizes, ACountOfElementsRoundsInFloat32AsATensorWould) {
  const auto build = [](Builder& b, const Values& x) {
    const Dims sizes = b.read_sizes(x[0], kSizeRange);
    return Values{b.cast(b.cast(b.size(sizes[0] * sizes[1]), DType::Float32), DType::Int64)};
  };
  CpuProgram program(build_module(build, {integers({2})}));
  EXPECT_TRUE(agree(program.run({Tensor::of<int64_t>({2}, {4097, 4097})})[0], int64_scalar(16785408)));
}

}  // namespace
}  // namespace ranvier::test
