#include "cpu/kernel_cases.h"
#include "cpu/kernels/byte_product.h"

namespace ranvier::test {
namespace {

using namespace ir;

Tensor bytes(Random& random, bool is_signed, const Extents& shape) {
  // Half the time, only the values that would saturate a sum of two in 16 bits.
  const int low = (is_signed ? -128 : 0) + (random.chance(0.5) ? 250 : 0);
  return random.tensor(is_signed ? DType::Int8 : DType::UInt8, shape, low, is_signed ? 127 : 255);
}

Value* centered(Builder& b, Value* x, Value* zero) {
  return b.map(Fn::Sub, {b.cast(x, DType::Int32), b.cast(zero, DType::Int32)});
}

TEST(ByteMatMul, IsExactWithAnySignsAndZeroPoints) {
  on_each_target([](Random& random) {
    for (int i = 0; i < 30; ++i) {
      const int64_t rows = i == 0 ? 200 : random.integer(1, 14);
      const int64_t depth = i == 1 ? 700 : random.integer(2, 70);
      const int64_t columns = random.integer(2, i == 1 ? 9 : 80);
      const bool a_signed = random.chance(0.5);
      const bool b_signed = random.chance(0.5);
      const Tensor weights = bytes(random, b_signed, {depth, columns});
      const Tensor zeros = bytes(random, b_signed, {random.chance(0.5) ? columns : 1});
      const auto build = [&](Builder& b, const Values& x) {
        return Values{b.matmul(centered(b, x[0], x[1]), centered(b, b.constant(weights), b.constant(zeros)))};
      };
      const Data inputs{bytes(random, a_signed, {random.integer(1, 2), rows, depth}),
                        bytes(random, a_signed, {random.chance(0.5) ? rows : 1, 1})};
      EXPECT_TRUE(
          matches_reference(build, inputs, {.kernel = cpu::machine_byte_product() ? "mat_mul.bytes" : "mat_mul"}));
    }
  });
}

TEST(ByteMatMul, LeavesWhatSpansMoreThanAByteToTheFloatKernel) {
  Random random(2);
  const Data inputs{random.tensor(DType::UInt8, {5, 40}, 0, 255), random.tensor(DType::UInt8, {40}, 0, 255)};
  const auto check = [&](const BuildFunction& build) {
    EXPECT_TRUE(matches_reference(build, inputs, {.tolerance = {1e-2, 1e-2}, .kernel = "mat_mul.packed"}));
  };
  const Tensor narrow = random.tensor(DType::Int32, {40, 7}, -128, 127);
  const Tensor wide = random.tensor(DType::Int32, {40, 7}, -250, 250);
  const Tensor fractions = random.floats({40, 7});
  check([&](Builder& b, const Values& x) { return Values{b.matmul(centered(b, x[0], x[1]), b.constant(narrow))}; });
  check([&](Builder& b, const Values& x) { return Values{b.matmul(b.cast(x[0], DType::Int32), b.constant(wide))}; });
  check([&](Builder& b, const Values& x) {
    return Values{b.matmul(b.cast(x[0], DType::Float32), b.constant(fractions))};
  });
}

}  // namespace
}  // namespace ranvier::test
