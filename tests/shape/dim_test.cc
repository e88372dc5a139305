#include "shape/dim.h"

#include <gtest/gtest.h>

#include <random>

#include "shape/expr.h"

namespace ranvier {
namespace {

class DimTest : public testing::Test {
 protected:
  SymbolTable table_;
  Dim n_ = table_.symbol("n");
  Dim m_ = table_.symbol("m");
};

TEST_F(DimTest, EqualExpressionsAreOne) {
  EXPECT_EQ(n_ + m_ + 1, 1 + m_ + n_);
  EXPECT_EQ((2 * n_ + 2) * m_, m_ * (n_ + 1) * 2);
  EXPECT_EQ(n_ + (12 - n_), 12);
  EXPECT_NE(n_, m_);
}

TEST_F(DimTest, DivisionCancelsAndMerges) {
  EXPECT_EQ(floor_div(n_ * m_ * 384, n_ * m_ * 32), 12);
  EXPECT_EQ(floor_div((n_ + 1) * m_ * 6, (n_ + 1) * 3), 2 * m_);
  EXPECT_EQ(floor_div(2 * n_ + 3, 2), n_ + 1);
  EXPECT_EQ(ceil_div(ceil_div(n_, 2), 2), ceil_div(n_, 4));
}

TEST_F(DimTest, RangesDecideComparisons) {
  EXPECT_EQ(min(n_, INT64_MAX), n_);
  EXPECT_EQ(min(n_, INT32_MAX), n_);
  EXPECT_EQ(equal(n_, -1), 0);
  EXPECT_EQ(less(n_, n_ + 1), 1);
  EXPECT_EQ(less_equal(min(n_, 12), n_), 1);
  EXPECT_FALSE(less(n_, m_).is_constant());
}

TEST_F(DimTest, BroadcastingProvesNoEquality) {
  const Dim joint = broadcast(n_, m_);
  EXPECT_EQ(to_string(joint), "broadcast(n, m)");
  EXPECT_EQ(broadcast(n_, joint), joint);
  EXPECT_EQ(broadcast(n_, 4), 4);
  EXPECT_EQ(broadcast(min(n_, 512), n_), n_);
  EXPECT_FALSE(proven(can_broadcast(min(n_, 512), n_)));
  EXPECT_FALSE(proven(can_broadcast(n_, m_)));
  EXPECT_EQ(can_broadcast(2, 3), 0);
}

TEST_F(DimTest, NamesAreUniqueIdentifiers) {
  EXPECT_EQ(to_string(table_.symbol("n")), "n_2");
  EXPECT_EQ(to_string(table_.symbol("3 d:x")), "s3_d_x");
  EXPECT_EQ(to_string(2 * n_ * (m_ + 1) - m_ - 3), "-m + 2*n*(m + 1) - 3");
}

TEST_F(DimTest, AnExpressionThatDoublesAtEachLevelStaysCheap) {
  Dim size = n_;
  for (int level = 0; level < 100; ++level) size = select(less(size, m_), floor_div(size, 2), min(size, level + m_));
  EXPECT_LT(to_string(size).size(), 10000);
  EXPECT_EQ(substitute(size, [&](Dim symbol) { return symbol == n_ ? 9 : 0; }), 0);
}

TEST_F(DimTest, ComparesTheEndsOfInt64) {
  const Dim any = table_.symbol("any", Range{});
  for (const int64_t value : {INT64_MIN, int64_t{-1}, int64_t{5}, INT64_MAX}) {
    const auto at = [&](Dim dim) { return substitute(dim, [&](Dim symbol) { return symbol == any ? value : 7; }); };
    EXPECT_EQ(at(less(any, n_)), value < 7 ? 1 : 0);
    EXPECT_EQ(at(less_equal(-3, any)), -3 <= value ? 1 : 0);
    EXPECT_EQ(at(clamp(any, -n_, n_)), std::clamp<int64_t>(value, -7, 7));
  }
}

TEST_F(DimTest, FindsTheSlopeOfASymbol) {
  EXPECT_EQ(linear_in(m_ - 1 - n_, n_).value_or(Linear{}).slope, -1);
  EXPECT_EQ(linear_in(m_ - 1 - n_, n_).value_or(Linear{}).offset, m_ - 1);
  EXPECT_FALSE(linear_in(n_ * m_, n_));
}

TEST_F(DimTest, SimplifyingKeepsTheValueAndTheRangeHoldsIt) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const int64_t n = random() % 9;
    const int64_t m = random() % 9;
    std::vector<std::pair<Dim, int64_t>> pool = {{n_, n}, {m_, m}, {1, 1}, {2, 2}, {-3, -3}, {6, 6}};
    for (int step = 0; step < 8; ++step) {
      const auto [a, x] = pool[random() % pool.size()];
      const auto [b, y] = pool[random() % pool.size()];
      const std::pair<Dim, int64_t> results[] = {
          {a + b, x + y},
          {a - b, x - y},
          {a * b, x * y},
          {y ? floor_div(a, b) : a, y ? floor_divide(x, y) : x},
          {y ? ceil_div(a, b) : a, y ? -floor_divide(-x, y) : x},
          {min(a, b), std::min(x, y)},
          {max(a, b), std::max(x, y)},
          {less_equal(a, b), x <= y},
          {equal(a, b), x == y},
          {select(less(a, b), a, n_), x < y ? x : n},
      };
      const auto [dim, value] = pool.emplace_back(results[random() % std::size(results)]);
      ASSERT_EQ(substitute(dim, [&](Dim symbol) { return symbol == n_ ? n : m; }), value) << to_string(dim);
      ASSERT_TRUE(dim.range().contains(value)) << to_string(dim);
    }
  }
}

}  // namespace
}  // namespace ranvier
