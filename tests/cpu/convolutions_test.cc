#include "cpu/kernel_cases.h"
#include "cpu/kernels/tile.h"

namespace ranvier::test {
namespace {

using ir::Values;

struct ConvCase {
  Extents image;
  Extents filters;
  ir::Conv conv;
  bool constant = true;
  int threads = 2;
};

int64_t reach_of(const ConvCase& c, size_t axis) {
  return c.conv.window.dilations[axis] * (c.filters[axis + 2] - 1) + 1;
}

void check(Random& random, const ConvCase& c, const std::string& kernel) {
  const ir::Window& window = c.conv.window;
  Extents shape = c.image;
  shape.back() = c.filters[0];
  for (size_t axis = 0; axis < window.strides.size(); ++axis) {
    const int64_t padded = c.image[axis + 1] + window.before[axis].constant() + window.after[axis].constant();
    shape[axis + 1] = (padded - reach_of(c, axis)) / window.strides[axis] + 1;
  }
  const View image(random, c.image);
  const Tensor filters = random.floats(c.filters);
  const RandomEpilogue epilogue(random, shape);
  const bool joined = random.chance(0.2);
  const auto build = [&](Builder& b, const Values& x) {
    ir::Value* result = b.add(c.conv, {image.of(b, x[0]), c.constant ? b.constant(filters) : x[1]});
    result = epilogue.after(b, result, x[2]);
    return Values{joined ? b.concat({x[2], result}, result->rank() - 1) : result};
  };
  // Winograd's transforms magnify the rounding errors some fourfold.
  const int64_t depth = filters.count() / c.filters[0] * (c.filters.size() == 4 && filters.shape[3] == 3 ? 4 : 1);
  EXPECT_TRUE(
      matches_reference(build, {image.stored(), filters, epilogue.addend()}, expecting(kernel, depth, c.threads)));
}

ConvCase random_case(Random& random, int64_t groups, int64_t inputs, int64_t outputs, int64_t largest_kernel) {
  const int64_t rank = random.pick({1, 2, 2, 3});
  ConvCase c{
      {random.integer(1, 2)}, {groups * outputs, inputs}, {random_window(random, rank, random.integer(1, 3)), groups}};
  for (int64_t axis = 0; axis < rank; ++axis) {
    c.filters.push_back(random.integer(1, axis + 1 == rank ? largest_kernel : 3));
    const int64_t least = std::max<int64_t>(1, reach_of(c, axis) - c.conv.window.before[axis].constant());
    c.image.push_back(least + random.integer(0, axis + 1 == rank ? 20 : 3));
  }
  c.image.push_back(groups * inputs);
  c.constant = random.chance(0.7);
  return c;
}

ir::Conv square(int64_t stride, int64_t padding, int64_t groups = 1) {
  return {{{stride, stride}, {1, 1}, {padding, padding}, {padding, padding}}, groups};
}

TEST(ConvKernel, DenseAndGroupedMatchTheReference) {
  on_each_target([](Random& random) {
    for (int i = 0; i < 100; ++i) {
      const int64_t groups = random.pick({1, 1, 2, 3});
      check(random, random_case(random, groups, random.integer(1, 9), random.integer(2, 70 / groups), 4), "conv");
    }
  });
}

TEST(ConvKernel, DepthwiseMatchesTheReference) {
  on_each_target([](Random& random) {
    for (int i = 0; i < 150; ++i) check(random, random_case(random, random.integer(1, 40), 1, 1, 7), "conv.depthwise");
    check(random, {{1, 30, 33, 48}, {48, 1, 3, 3}, square(1, 1, 48), true, 3}, "conv.depthwise");
  });
}

TEST(ConvKernel, NarrowGroupsMatchTheReference) {
  on_each_target([](Random& random) {
    const auto kernel_for = [](int64_t members) {
      return members < cpu::machine_tiles().lanes ? "conv.narrow_groups" : "conv.grouped";
    };
    for (int i = 0; i < 60; ++i) {
      const int64_t members = random.pick({2, 4, 8});
      check(random, random_case(random, random.integer(2, 11), members, members, 4), kernel_for(members));
    }
    for (const int64_t stride : {1, 2}) {
      check(random, {{1, 12, 19, 44}, {44, 4, 3, 3}, square(stride, 1, 11), true, 3}, kernel_for(4));
    }
  });
}

TEST(ConvKernel, MatchesTheReferenceAcrossBandsBlocksAndThreads) {
  on_each_target([](Random& random) {
    check(random, {{2, 150, 201, 8}, {5, 8, 3, 3}, square(2, 1), true, 3}, "conv.direct");
    check(random, {{1, 7, 8, 150}, {70, 150, 3, 3}, square(2, 1), true, 2}, "conv.direct");
    check(random, {{1, 5, 6, 700}, {20, 700, 2, 2}, square(1, 1), false, 2}, "conv.direct");
    check(random, {{1, 31, 30, 20}, {40, 20, 1, 1}, square(2, 0), true, 4}, "conv.pointwise");
  });
}

TEST(ConvKernel, WinogradMatchesTheReference) {
  on_each_target([](Random& random) {
    for (int i = 0; i < 12; ++i) {
      ConvCase c{{random.integer(1, 2), random.integer(14, 19), random.integer(14, 19), random.integer(24, 35)}};
      c.filters = {random.integer(17, 70), c.image.back(), 3, 3};
      c.conv.window = random_window(random, 2, 2);
      c.conv.window.strides = c.conv.window.dilations = {1, 1};
      c.threads = 1 + i % 3;
      check(random, c, "conv.winograd");
    }
    check(random, {{1, 45, 50, 16}, {16, 16, 3, 3}, square(1, 1)}, "conv.winograd4");
    check(random, {{1, 2, 42, 67}, {130, 67, 3, 3}, square(1, 1)}, "conv.winograd2");
  });
}

TEST(ConvKernel, PointwiseThenDepthwiseMatchesTheReference) {
  on_each_target([](Random& random) {
    for (int i = 0; i < 60; ++i) {
      const bool large = i % 20 == 0;
      const int64_t inputs = random.integer(2, 6);
      const int64_t channels = random.integer(inputs, large ? 20 : 150);
      const Extents kernel{channels, 1, random.integer(1, 5), random.pick({3, 5, 7})};
      ir::Conv depthwise{random_window(random, 2, 3), channels};
      ir::Window& window = depthwise.window;
      window.dilations[1] = 1;
      window.strides[1] = kernel[3] == 7 ? 1 : random.integer(1, 2);
      Extents image{random.integer(1, 2)};
      Extents shape = image;
      for (int axis = 0; axis < 2; ++axis) {
        const int64_t slack = large ? 70 : random.integer(0, 12);
        image.push_back(window.dilations[axis] * (kernel[axis + 2] - 1) + 1 + slack);
        shape.push_back(
            (slack + window.before[axis].constant() + window.after[axis].constant()) / window.strides[axis] + 1);
      }
      image.push_back(inputs);
      shape.push_back(channels);
      const View view(random, image);
      const Tensor weights[] = {random.floats({channels, inputs, 1, 1}), random.floats({channels}),
                                random.floats(kernel)};
      const RandomEpilogue epilogue(random, shape);
      const auto build = [&](Builder& b, const Values& x) {
        ir::Value* y = b.add(square(1, 0), {view.of(b, x[0]), b.constant(weights[0])});
        y = b.map(i % 2 == 0 ? ir::Fn::Relu : ir::Fn::Silu, {b.map(ir::Fn::Add, {y, b.constant(weights[1])})});
        return Values{epilogue.after(b, b.add(depthwise, {y, b.constant(weights[2])}), x[1])};
      };
      EXPECT_TRUE(matches_reference(build, {view.stored(), epilogue.addend()},
                                    expecting("conv.expanded", inputs * kernel[2] * kernel[3], 1 + i % 4)));
    }
  });
}

TEST(ConvKernel, FollowsImagesThatChangeSize) {
  on_each_target([](Random& random) {
    const Tensor first = random.floats({16, 3, 3, 3});
    const Tensor second = random.tensor(DType::Float32, {18, 16, 3, 3}, -0.2, 0.2);
    const Tensor third = random.floats({18, 1, 3, 3});
    std::vector<Data> runs;
    for (const int64_t size : {9, 1, 40, 2, 9}) runs.push_back({random.floats({size % 2 + 1, size, size + 3, 3})});
    const auto build = [&](Builder& b, const Values& x) {
      ir::Value* y = b.add(square(2, 1), {x[0], b.constant(first)});
      y = b.add(square(1, 1), {y, b.constant(second)});
      return Values{b.add(square(1, 1, 18), {y, b.constant(third)})};
    };
    EXPECT_TRUE(matches_reference_on_each(build, runs, expecting("conv", 4 * 144 + 27 + 9)));
  });
}

TEST(ConvTransposeKernel, MatchesTheReference) {
  on_each_target([](Random& random) {
    for (int i = 0; i < 80; ++i) {
      const int64_t rank = random.pick({1, 2, 2, 3});
      ir::ConvTranspose op{random_window(random, rank, 3), random.integer(1, 2)};
      Extents filters{op.groups * random.integer(1, 6), random.integer(1, 20)};
      Extents shape{random.integer(1, 2)};
      for (int64_t axis = 0; axis < rank; ++axis) {
        filters.push_back(random.integer(2, 4));
        shape.push_back(random.integer(3, 6));
        op.window.before[axis] = random.integer(-2, 2);
        op.window.after[axis] = random.integer(-2, 1);
      }
      shape.push_back(filters[0]);
      const View image(random, shape);
      const Tensor weights = random.floats(filters);
      Extents result = shape;
      result.back() = op.groups * filters[1];
      for (int64_t axis = 0; axis < rank; ++axis) {
        const ir::Window& window = op.window;
        result[axis + 1] = window.strides[axis] * (shape[axis + 1] - 1) +
                           window.dilations[axis] * (filters[axis + 2] - 1) + 1 - window.before[axis].constant() -
                           window.after[axis].constant();
      }
      const RandomEpilogue epilogue(random, result);
      const auto build = [&](Builder& b, const Values& x) {
        return Values{epilogue.after(b, b.add(op, {image.of(b, x[0]), b.constant(weights)}), x[1])};
      };
      EXPECT_TRUE(matches_reference(build, {image.stored(), epilogue.addend()},
                                    expecting("conv_transpose", weights.count() / filters[1])));
    }
  });
}

}  // namespace
}  // namespace ranvier::test
