#include <cmath>

#include "cpu/kernel_cases.h"

namespace ranvier::test {
namespace {

TEST(SoftmaxKernel, MatchesTheReferenceOnAnyAxis) {
  on_each_target([](Random& random) {
    for (int i = 0; i < 120; ++i) {
      Extents shape = random.shape(random.integer(1, 3), 2, 7);
      const int64_t last = std::ssize(shape) - 1;
      shape[random.integer(0, last)] = random.integer(2, 300);
      const double size = random.pick({1, 10, 1000});
      const Tensor x = random.tensor(DType::Float32, shape, -size, size);
      for (const float special : {-INFINITY, INFINITY, NAN}) {
        if (random.chance(0.3)) x.as<float>()[random.integer(0, x.count() - 1)] = special;
      }
      EXPECT_TRUE(matches_reference(ir::Softmax{random.integer(0, last), i % 3 == 0}, {x}, expecting("softmax")));
    }
  });
}

TEST(NormalizeKernel, MatchesTheReference) {
  on_each_target([](Random& random) {
    for (int i = 0; i < 80; ++i) {
      const int64_t width = i % 20 == 0 ? 50001 : random.integer(4, 150);
      Data inputs{random.floats({random.integer(1, i % 20 == 0 ? 3 : 60), width})};
      if (i % 2 == 0) inputs.insert(inputs.end(), {random.floats({width}), random.floats({width})});
      EXPECT_TRUE(matches_reference(ir::Normalize{1e-5, i % 3 != 0}, inputs, expecting("normalize")));
    }
  });
}

TEST(NormalizeKernel, KeepsASmallVarianceAroundALargeMean) {
  on_each_target([](Random& random) {
    // Floats near 1000 are 6e-5 apart, and the mean is off by a few of those steps. Summing squares would lose all.
    const RunOptions options{.tolerance = {1e-3, 0}, .kernel = "normalize"};
    EXPECT_TRUE(matches_reference(ir::Normalize{0}, {random.tensor(DType::Float32, {5, 100}, 999, 1001)}, options));
  });
}

}  // namespace
}  // namespace ranvier::test
