#include <cmath>

#include "cpu/kernel_cases.h"
#include "cpu/steps/packed_weights.h"

namespace ranvier::test {
namespace {

using ir::Values;

Extents with(Extents leading, int64_t rows, int64_t columns) {
  leading.push_back(rows);
  leading.push_back(columns);
  return leading;
}

Extents broadcasting(Random& random, Extents shape) {
  for (int64_t& size : shape) size = random.chance(0.3) ? 1 : size;
  return shape;
}

void check_product(Random& random, const Extents& batch, int64_t m, int64_t k, int64_t n, bool constant, int threads) {
  const Extents b_batch = random.chance(0.5) ? Extents{} : broadcasting(random, batch);
  Extents a_batch = batch;
  for (size_t axis = 0; axis < b_batch.size(); ++axis) {
    if (b_batch[axis] > 1 && random.chance(0.3)) a_batch[axis] = 1;
  }
  const View a(random, with(a_batch, m, k));
  const View weights(random, with(b_batch, k, n));
  const RandomEpilogue epilogue(random, with(batch, m, n));
  const auto build = [&](Builder& b, const Values& x) {
    ir::Value* right = weights.of(b, constant ? b.constant(weights.stored()) : x[1]);
    return Values{epilogue.after(b, b.matmul(a.of(b, x[0]), right), x[2])};
  };
  EXPECT_TRUE(matches_reference(build, {a.stored(), weights.stored(), epilogue.addend()},
                                expecting(constant ? "mat_mul.packed" : "mat_mul", k, threads)));
}

TEST(MatMulKernel, MatchesTheReferenceOnRandomViewsAndEpilogues) {
  on_each_target([](Random& random) {
    for (int i = 0; i < 200; ++i) {
      const int64_t rows = random.chance(0.3) ? random.integer(1, 2) : random.integer(3, 20);
      const int64_t columns = random.chance(0.1) ? 1 : random.integer(2, 140);
      check_product(random, random.shape(random.integer(0, 2), 1, 3), rows, random.integer(2, 40), columns, i % 2 == 0,
                    2);
    }
  });
}

TEST(MatMulKernel, MatchesTheReferenceAcrossBlocksAndThreads) {
  on_each_target([](Random& random) {
    for (const bool constant : {true, false}) {
      check_product(random, {}, 19, 2500, 70, constant, 2);
      check_product(random, {}, 1300, 21, 37, constant, 3);
      check_product(random, {}, 1, 300, 1030, constant, 2);
      check_product(random, {}, 50, 90, 400, constant, 6);
      check_product(random, {3}, 40, 64, 100, constant, 2);
    }
  });
}

TEST(MatMulKernel, FollowsSizesThatChangeAndMayBeZero) {
  on_each_target([](Random& random) {
    const Tensor weights = random.floats({9, 21});
    std::vector<Data> runs;
    for (const int64_t size : {3, 0, 40, 1, 3}) {
      runs.push_back({random.floats({size, 9}), random.floats({5, size}), random.floats({size, 7})});
    }
    const auto build = [&](Builder& b, const Values& x) {
      return Values{b.matmul(x[0], b.constant(weights)),
                    b.map(ir::Fn::Add, {b.matmul(x[1], x[2]), b.scalar(DType::Float32, 2)})};
    };
    EXPECT_TRUE(matches_reference_on_each(build, runs, expecting("mat_mul", 40)));
  });
}

TEST(MatMulKernel, KeepsNanAndInfinityInTheirOwnRows) {
  on_each_target([](Random& random) {
    const Tensor a = random.floats({11, 6});
    a.as<float>()[8] = NAN;
    a.as<float>()[40] = INFINITY;
    const Tensor weights = random.floats({6, 19});
    const auto build = [&](Builder& b, const Values& x) {
      return Values{b.map(ir::Fn::Relu, {b.matmul(x[0], b.constant(weights))})};
    };
    EXPECT_TRUE(matches_reference(build, {a}, expecting("mat_mul", 6)));
  });
}

TEST(PackedWeights, AreSharedOnlyForOneTensorInOneLayout) {
  const Tensor tensor = Tensor::zeros(DType::Float32, {4});
  int packings = 0;
  const auto pack = [&](float* /*to*/) { ++packings; };
  cpu::PackedWeights first = cpu::pack_weights(tensor, {1}, 20000, pack);
  EXPECT_EQ(cpu::pack_weights(tensor, {1}, 20000, pack), first);
  EXPECT_NE(cpu::pack_weights(tensor, {2}, 20000, pack), first);
  EXPECT_NE(cpu::pack_weights(tensor.clone(), {1}, 20000, pack), first);
  EXPECT_EQ(packings, 3);
  first.reset();
  cpu::pack_weights(tensor, {1}, 20000, pack);
  EXPECT_EQ(packings, 4);
}

Tensor random_mask(Random& random, const Extents& shape) {
  Tensor mask = random.floats(shape);
  const double hidden = random.pick({0.0, 0.3, 0.95});
  for (int64_t i = 0; i < mask.count(); ++i) {
    if (random.chance(hidden)) mask.as<float>()[i] = -INFINITY;
  }
  return mask;
}

TEST(AttentionKernel, MatchesTheReferenceOnRandomViewsAndMasks) {
  on_each_target([](Random& random) {
    for (int i = 0; i < 100; ++i) {
      const Extents heads = random.shape(random.integer(0, 2), 1, 3);
      const int64_t m = random.chance(0.4) ? random.integer(1, 2) : random.integer(3, 60);
      const int64_t n = random.integer(1, 70);
      const int64_t d = random.integer(1, 36);
      const View q(random, with(heads, m, d));
      const View k(random, with(broadcasting(random, heads), n, d));
      const View v(random, with(broadcasting(random, heads), n, random.integer(1, 70)));
      const Tensor mask = random_mask(random, broadcasting(random, with(heads, m, n)));
      const ir::Attention attention{random.real(-1, 1), random.chance(0.5)};
      const auto build = [&](Builder& b, const Values& x) {
        Values operands{q.of(b, x[0]), k.of(b, x[1]), v.of(b, x[2])};
        if (i % 3 != 0) operands.push_back(x[3]);
        ir::Value* result = b.add(attention, operands);
        return Values{i % 2 == 0 ? result : b.move_axis(result, 0, result->rank() - 2)};
      };
      EXPECT_TRUE(matches_reference(build, {q.stored(), k.stored(), v.stored(), mask}, expecting("attention", d)));
    }
  });
}

TEST(AttentionKernel, FollowsACacheThatGrowsFromNothing) {
  on_each_target([](Random& random) {
    std::vector<Data> runs;
    for (const int64_t keys : {0, 1, 2, 16, 17, 300, 0}) {
      runs.push_back({random.floats({4, keys == 2 || runs.empty() ? 5 : 1, 16}), random.floats({4, keys, 16}),
                      random.floats({4, keys, 24})});
    }
    const auto build = [](Builder& b, const Values& x) { return Values{b.add(ir::Attention{0.25}, x)}; };
    EXPECT_TRUE(matches_reference_on_each(build, runs, expecting("attention", 16)));
  });
}

}  // namespace
}  // namespace ranvier::test
