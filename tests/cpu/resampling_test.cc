#include <cmath>

#include "cpu/kernel_cases.h"

namespace ranvier::test {
namespace {

using ir::Values;

TEST(PoolKernel, MatchesTheReference) {
  on_each_target([](Random& random) {
    using enum ir::Pooling;
    for (int i = 0; i < 120; ++i) {
      const int64_t rank = random.pick({1, 2, 2, 3});
      ir::Pool pool{random.pick({Max, Sum, Mean, MeanPadded}), {}, random_window(random, rank, 2)};
      Extents shape{random.integer(1, 2)};
      for (int64_t axis = 0; axis < rank; ++axis) {
        const ir::Window& window = pool.window;
        pool.kernel.push_back(random.integer(2, 3));
        const int64_t reach = window.dilations[axis] * (pool.kernel[axis] - 1) + 1;
        shape.push_back(reach + random.integer(0, 6));
        const int64_t slack = shape.back() + window.before[axis].constant() + window.after[axis].constant() - reach;
        const int64_t stride = window.strides[axis];
        pool.sizes.emplace_back((random.chance(0.5) ? divide_up(slack, stride) : slack / stride) + 1);
      }
      shape.push_back(random.integer(1, 90));
      const View image(random, shape);
      image.stored().as<float>()[random.integer(0, image.stored().count() - 1)] = NAN;
      const auto build = [&](Builder& b, const Values& x) { return Values{b.add(pool, {image.of(b, x[0])})}; };
      EXPECT_TRUE(matches_reference(build, {image.stored()}, expecting("pool", 27)));
    }
  });
}

TEST(ResizeKernel, MatchesTheReference) {
  on_each_target([](Random& random) {
    using enum ir::Coordinates;
    using enum ir::Interpolation;
    for (int i = 0; i < 120; ++i) {
      Extents shape = random.shape(random.integer(1, 4), 1, 9);
      shape.back() = random.integer(1, 40);
      ir::Resize resize{.interpolation = random.pick({Nearest, Linear, Cubic}),
                        .coordinates = random.pick({HalfPixel, PytorchHalfPixel, AlignCorners, Asymmetric}),
                        .nearest = random.pick({ir::NearestRule::Floor, ir::NearestRule::RoundPreferCeil}),
                        .exclude_outside = random.chance(0.3)};
      std::vector<float> scales;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (random.chance(0.4) && (axis + 1 < shape.size() || !scales.empty())) continue;
        scales.push_back(random.pick({0.0f, 0.6f, 1.0f, 1.05f, 2.0f}));
        const auto scaled = static_cast<int64_t>(scales.back() * static_cast<float>(shape[axis]));
        resize.axes.push_back(static_cast<int64_t>(axis));
        resize.sizes.emplace_back(scaled > 0 ? scaled : random.integer(1, 12));
      }
      const int64_t count = std::ssize(scales);
      const Data inputs{random.floats(shape), Tensor::of({count}, scales), Tensor::zeros(DType::Float32, {2, count})};
      EXPECT_TRUE(matches_reference(resize, inputs, expecting("resize")));
    }
  });
}

}  // namespace
}  // namespace ranvier::test
