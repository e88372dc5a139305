#include "cuda/device/helpers.h"
#include "cuda/steps/cases.h"

namespace ranvier::test {
namespace {

using ir::Fn;
using ir::Values;

struct ConvCase {
  DType dtype = DType::Float32;
  Ints kernel;
  int64_t groups = 1;
  int64_t inputs = 8;  // of a group, as are the outputs
  int64_t outputs = 8;
  bool is_transposed = false;
  bool has_constant_weights = true;
  int64_t most_step = 2;
};

testing::AssertionResult convolves(Random& random, const ConvCase& c, const std::string& kernel = "conv") {
  ir::Window window = some_window(random, std::ssize(c.kernel), c.most_step);
  Extents image{random.integer(1, 2)};
  Extents result = image;
  Extents weights{c.groups * (c.is_transposed ? c.inputs : c.outputs), c.is_transposed ? c.outputs : c.inputs};
  for (size_t axis = 0; axis < c.kernel.size(); ++axis) {
    if (c.most_step == 1) window.before[axis] = window.after[axis] = 0;
    if (c.is_transposed) window.after[axis] = window.after[axis] - (is_float(c.dtype) ? window.strides[axis] - 1 : 2);
    const int64_t reach = window.dilations[axis] * (c.kernel[axis] - 1) + 1;
    const int64_t padding = (window.before[axis] + window.after[axis]).constant();
    image.push_back(reach + random.integer(1, 3) + (c.is_transposed ? 3 : 0));
    result.push_back(c.is_transposed ? window.strides[axis] * (image.back() - 1) + reach - padding
                                     : (image.back() + padding - reach) / window.strides[axis] + 1);
    weights.push_back(c.kernel[axis]);
  }
  image.push_back(c.groups * c.inputs);
  result.push_back(c.groups * c.outputs);
  const double most = is_float(c.dtype) ? 1 : 50;
  const Tensor w = random.tensor(c.dtype, weights, -most, most);
  const SomeEpilogue epilogue(
      random, c.dtype, result,
      {Fn::Relu, Fn::Relu, Fn::Relu, Fn::Clip, Fn::Silu, Fn::HardSwish, Fn::Sigmoid, Fn::Tanh, Fn::Gelu});
  const BuildFunction build = [&](Builder& b, const Values& x) {
    const ir::Op op =
        c.is_transposed ? ir::Op(ir::ConvTranspose{window, c.groups}) : ir::Op(ir::Conv{window, c.groups});
    ir::Value* y = b.add(op, {x[0], c.has_constant_weights ? b.constant(w) : x[1]});
    return Values{is_float(c.dtype) ? epilogue.after(b, y, x[2]) : y};
  };
  return gpu_matches_reference(build, {random.tensor(c.dtype, image, -most, most), w, epilogue.addend()},
                               expecting(kernel, c.dtype, 2 + c.inputs * element_count(c.kernel)));
}

// The real cuDNN makes the plans. An engine on tensor cores rounds float32 to TF32 in the double too, and would fail.
TEST(ConvStep, IsPlannedByCudnnForAnH100AndAnOrin) {
  for (const char* gpu : {"h100", "orin"}) {
    const ScopedVariable variable("RANVIER_DOUBLE_CUDNN", gpu);
    Random random(1);
    for (int round = 0; round < 24; ++round) {
      const ConvCase c{round % 3 == 0 ? DType::Float16 : DType::Float32,
                       {random.integer(1, 3), 3},
                       random.pick({1, 1, 2}),
                       random.pick({3, 8, 16}),
                       random.pick({5, 8, 16}),
                       round % 4 == 3,
                       random.chance(0.8)};
      const int64_t before = count_in_double("cuDNN convolutions");
      ASSERT_TRUE(convolves(random, c)) << gpu;
      EXPECT_GT(count_in_double("cuDNN convolutions"), before) << gpu << ", round " << round;
    }
  }
}

TEST(ConvStep, TheLayersOfAResNetHaveEnginesThatFuse) {
  struct Layer {
    int64_t size, inputs, outputs, kernel, stride;
    bool adds = false;
  };
  const Layer layers[] = {{224, 3, 64, 7, 2},
                          {56, 64, 64, 3, 1},
                          {56, 128, 128, 3, 2},
                          {28, 512, 1024, 1, 2, true},
                          {7, 512, 512, 3, 1, true}};
  const std::pair<DType, cuda::Precision> kinds[] = {{DType::Float32, cuda::Precision::Fp32},
                                                     {DType::Float32, cuda::Precision::Tf32},
                                                     {DType::Float16, cuda::Precision::Fp32},
                                                     {DType::BFloat16, cuda::Precision::Fp32}};
  const DoubleSetting only_plans("runs kernels", 0, 1);
  for (const char* gpu : {"h100", "orin"}) {
    const ScopedVariable variable("RANVIER_DOUBLE_CUDNN", gpu);
    for (const Layer& layer : layers) {
      for (const auto& [dtype, precision] : kinds) {
        const Dims padding(2, layer.kernel / 2);
        const int64_t size = layer.size / layer.stride;
        const Data inputs{Tensor::zeros(dtype, {2, layer.size, layer.size, layer.inputs}),
                          Tensor::zeros(dtype, {2, size, size, layer.outputs})};
        const Tensor w = Tensor::zeros(dtype, {layer.outputs, layer.inputs, layer.kernel, layer.kernel});
        const Tensor bias = Random(1).tensor(dtype, {layer.outputs});
        const BuildFunction build = [&](Builder& b, const Values& x) {
          ir::Value* y =
              b.add(ir::Conv{{{layer.stride, layer.stride}, {1, 1}, padding, padding}}, {x[0], b.constant(w)});
          y = b.map(Fn::Add, {y, b.constant(bias)});
          return Values{b.map(Fn::Relu, {layer.adds ? b.map(Fn::Add, {y, x[1]}) : y})};
        };
        const int64_t before = count_in_double("cuDNN epilogues");
        on_gpu(build, types_of(inputs), {.optimize = false, .precision = precision}).run(inputs);
        EXPECT_GT(count_in_double("cuDNN epilogues"), before)
            << gpu << ", " << name_of(dtype) << ", " << layer.inputs << " channels";
      }
    }
  }
}

TEST(ConvStep, OtherRanksAndPointwise) {
  Random random(2);
  for (int round = 0; round < 4; ++round) {
    ASSERT_TRUE(convolves(random, {.kernel = {5}}));
    ASSERT_TRUE(convolves(random, {.kernel = {2, 1, 2}, .inputs = 3}));
    ASSERT_TRUE(
        convolves(random, {.kernel = {1, 1}, .outputs = 12, .has_constant_weights = round > 0, .most_step = 1}));
  }
}

TEST(ConvStep, WhatCudnnDoesNotTakeIsGenerated) {
  Random random(3);
  for (int round = 0; round < 8; ++round) {
    ASSERT_TRUE(convolves(random, {DType::Int32, {2, 3}, random.integer(1, 2), 3, 2, round % 2 == 1}));
  }
  EXPECT_TRUE(convolves(random, {.kernel = {2, 1, 1, 2}, .inputs = 2, .outputs = 3}));
}

TEST(ConvStep, Depthwise) {
  Random random(4);
  for (int round = 0; round < 24; ++round) {
    ASSERT_TRUE(convolves(random, {DType::Float32, {3, 3}, random.pick({3, 8, 20}), 1, 1}, "conv.depthwise"));
  }
  EXPECT_TRUE(convolves(random, {DType::Float16, {5, 5}, 16, 1, 1}, "conv.depthwise"));
}

}  // namespace
}  // namespace ranvier::test
