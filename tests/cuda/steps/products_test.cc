#include <cmath>

#include "base/numeric.h"
#include "cuda/device/helpers.h"
#include "cuda/steps/cases.h"

namespace ranvier::test {
namespace {

using ir::Fn;
using ir::Values;

testing::AssertionResult multiplies(Random& random, DType dtype, int64_t rows, int64_t depth, int64_t columns) {
  Extents result = random.shape(random.integer(0, 2), 1, 3);
  Extents left = result;
  Extents right = random.chance(0.4) ? Extents() : result;
  for (int64_t& size : right) size = random.chance(0.2) ? 1 : size;
  for (const auto& [shape, first, second] :
       {std::tuple(&result, rows, columns), {&left, rows, depth}, {&right, depth, columns}}) {
    shape->push_back(first);
    shape->push_back(second);
  }
  const Gapped a(random, dtype, left);
  const Gapped w(random, dtype, right);
  const SomeEpilogue epilogue(random, dtype, result, {Fn::Relu, Fn::GeluTanh});
  const BuildFunction build = [&](Builder& b, const Values& x) {
    ir::Value* product = b.matmul(a.of(b, x[0]), w.of(b, x[1]));
    return Values{is_float(dtype) ? epilogue.after(b, product, x[2]) : product};
  };
  return matches_in_any_order(build, {a.stored(), w.stored(), epilogue.addend()},
                              expecting("matmul", dtype, depth + 1));
}

TEST(MatMulStep, SmallOnesAreGenerated) {
  Random random(1);
  const int64_t before = count_in_double("cuBLASLt products");
  for (int round = 0; round < 40; ++round) {
    ASSERT_TRUE(multiplies(random, DType::Float32, random.pick({1, 2, 5, 17, 70}), random.pick({0, 2, 17, 32}),
                           random.pick({1, 3, 8, 36, 65})));
  }
  EXPECT_TRUE(multiplies(random, DType::Float32, 19, 300, 35));
  EXPECT_EQ(count_in_double("cuBLASLt products"), before);
}

TEST(MatMulStep, LargeOnesGoToCublasWithAnyStrides) {
  Random random(2);
  for (int round = 0; round < 40; ++round) {
    const DType dtype = random.pick({DType::Float32, DType::Float32, DType::Float16});
    const int64_t before = count_in_double("cuBLASLt products");
    ASSERT_TRUE(multiplies(random, dtype, random.pick({1, 3, 18}), 1030 + round % 3, random.pick({8, 16})));
    EXPECT_GT(count_in_double("cuBLASLt products"), before);
  }
}

TEST(MatMulStep, OtherTypes) {
  Random random(3);
  for (int round = 0; round < 4; ++round) {
    ASSERT_TRUE(multiplies(random, DType::Float64, 17, 1100, 3));
    ASSERT_TRUE(multiplies(random, DType::Int32, random.pick({2, 66}), 21, 5));
  }
}

TEST(MatMulStep, Tf32IsUsedOnlyWhereItIsAllowed) {
  // TF32 cannot tell this number from 1.
  const Data inputs{tensor_of(DType::Float32, {32, 2048}, std::vector(32 * 2048, 1 + 0x1p-12)),
                    tensor_of(DType::Float32, {2048, 4}, std::vector(8192, 1.0))};
  const auto first_of = [&](cuda::Precision precision) {
    const BuildFunction build = [](Builder& b, const Values& x) { return Values{b.matmul(x[0], x[1])}; };
    return *GpuProgram(build_module(build, types_of(inputs)), {.precision = precision})
                .run(inputs)[0]
                .tensor()
                .as<float>();
  };
  EXPECT_EQ(first_of(cuda::Precision::Fp32), 2048.5);
  EXPECT_EQ(first_of(cuda::Precision::Tf32), 2048);
}

struct AttentionSizes {
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t width;
};

testing::AssertionResult attends(Random& random, DType dtype, AttentionSizes sizes, std::optional<DType> mask_type) {
  // The keys and values are shared by the heads, and the result goes to where a transpose wants it.
  const Gapped q(random, dtype, {1, 2, sizes.queries, sizes.depth});
  Data inputs{q.stored(), random.tensor(dtype, {1, 1, sizes.keys, sizes.depth}, -2, 2),
              random.tensor(dtype, {1, 1, sizes.keys, sizes.width})};
  if (mask_type) {
    const Tensor& mask = inputs.emplace_back(random.tensor(*mask_type, {1, 1, sizes.queries, sizes.keys})).tensor();
    // The first query sees nothing, and the last only its last key.
    for (int64_t i = 0; i < sizes.keys; ++i) set_element(mask, i, -INFINITY);
    for (int64_t i = 2; i <= sizes.keys; ++i) set_element(mask, mask.count() - i, -INFINITY);
    if (sizes.queries > 2) {
      for (int64_t i = 0; i < sizes.keys; ++i) set_element(mask, sizes.keys + i, -1e9);
    }
  }
  const ir::Attention op{0.3, random.chance(0.5)};
  const BuildFunction build = [&](Builder& b, Values x) {
    x[0] = q.of(b, x[0]);
    return Values{b.transpose(b.add(op, x), {0, 2, 1, 3})};
  };
  return matches_in_any_order(build, inputs, expecting("attention", dtype, 4));
}

TEST(AttentionStep, TilesAndSingleQueries) {
  Random random(4);
  for (const AttentionSizes sizes : {AttentionSizes{5, 0, 4, 4},
                                     {5, 3, 3, 5},
                                     {33, 70, 64, 64},
                                     {9, 130, 40, 70},
                                     {1, 1, 8, 8},
                                     {3, 300, 13, 66},
                                     {2, 0, 4, 4}}) {
    EXPECT_TRUE(attends(random, DType::Float32, sizes, std::nullopt));
    EXPECT_TRUE(attends(random, DType::Float32, sizes, DType::Float32));
  }
  EXPECT_TRUE(attends(random, DType::Float64, {6, 40, 5, 6}, DType::Float64));
  EXPECT_TRUE(attends(random, DType::Float16, {1, 70, 16, 24}, DType::Float32));
}

TEST(AttentionStep, TensorCores) {
  Random random(5);
  for (const AttentionSizes sizes : {AttentionSizes{70, 130, 32, 48}, {5, 9, 19, 35}}) {
    EXPECT_TRUE(attends(random, DType::Float16, sizes, DType::Float32));
  }
  EXPECT_TRUE(attends(random, DType::BFloat16, {20, 70, 16, 16}, std::nullopt));
}

}  // namespace
}  // namespace ranvier::test
