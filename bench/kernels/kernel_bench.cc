// The main kernels, each as a graph of one or two nodes, with its weights in whatever cache they fit.
// The first argument of every case is the number of threads.
#include <benchmark/benchmark.h>

#include <cmath>

#include "builder/builder.h"
#include "cpu/device.h"
#include "runtime/executor.h"

namespace ranvier {
namespace {

Tensor filled(const Extents& shape) {
  Tensor tensor = Tensor::allocate(DType::Float32, shape);
  const int64_t count = tensor.count();
  for (int64_t i = 0; i < count; ++i) tensor.as<float>()[i] = std::sin(static_cast<float>(i % 1000));
  return tensor;
}

// Times `build` on an input of this shape. A multiply-add counts as two of the `operations`.
void time_graph(benchmark::State& state, const Extents& shape, int64_t operations,
                const std::function<ir::Value*(Builder&, ir::Value*)>& build) {
  ir::Module module;
  {
    Builder b(module);
    b.finish({build(b, b.parameter(ir::Type::tensor(DType::Float32, to_dims(shape)), "x"))});
  }
  const runtime::Program program(std::move(module), cpu::make_device(static_cast<int>(state.range(0))),
                                 [](ir::Module& /*region*/) {});
  runtime::Allowance allowance;
  runtime::Executor executor(program, allowance);
  const Datum inputs[] = {filled(shape)};
  executor.run(inputs);
  while (state.KeepRunning()) executor.run(inputs);
  state.counters["operations"] = {static_cast<double>(operations), benchmark::Counter::kIsIterationInvariantRate};
}

ir::Value* convolve(Builder& b, ir::Value* x, const Extents& filters, int64_t stride, int64_t groups) {
  const int64_t padding = filters.back() / 2;
  const ir::Conv conv{{{stride, stride}, {1, 1}, {padding, padding}, {padding, padding}}, groups};
  return b.map(ir::Fn::Relu, {b.add(conv, {x, b.constant(filled(filters))})});
}

void mat_mul(benchmark::State& state, int64_t m, int64_t k, int64_t n) {
  time_graph(state, {m, k}, 2 * m * k * n, [&](Builder& b, ir::Value* x) {
    return b.matmul(x, b.constant(filled({k, n})));
  });
}

// The operations are those of the direct method, so Winograd's may seem to pass the machine's peak.
void conv(benchmark::State& state, int64_t side, const Extents& filters, int64_t stride, int64_t groups) {
  const int64_t pixels = side / stride * (side / stride);
  time_graph(state, {1, side, side, filters[1] * groups}, 2 * pixels * element_count(filters),
             [&](Builder& b, ir::Value* x) { return convolve(b, x, filters, stride, groups); });
}

void expanded_conv(benchmark::State& state, int64_t side, int64_t inputs, int64_t channels) {
  time_graph(state, {1, side, side, inputs}, 2 * side * side * channels * (inputs + 9), [&](Builder& b, ir::Value* x) {
    return convolve(b, convolve(b, x, {channels, inputs, 1, 1}, 1, 1), {channels, 1, 3, 3}, 1, channels);
  });
}

void attention(benchmark::State& state, int64_t heads, int64_t tokens, int64_t width) {
  time_graph(state, {heads, tokens, width}, 4 * heads * tokens * tokens * width, [](Builder& b, ir::Value* x) {
    return b.add(ir::Attention{0.125}, {x, x, x});
  });
}

void on_threads(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("threads")->Arg(1)->Arg(2)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

BENCHMARK_CAPTURE(mat_mul, tiny, 1, 8, 24)->Apply(on_threads);
BENCHMARK_CAPTURE(mat_mul, one_row, 1, 256, 1024)->Apply(on_threads);
BENCHMARK_CAPTURE(mat_mul, few_rows, 16, 384, 1536)->Apply(on_threads);
BENCHMARK_CAPTURE(mat_mul, deep, 128, 3072, 768)->Apply(on_threads);
BENCHMARK_CAPTURE(conv, first_layer, 224, {64, 3, 7, 7}, 2, 1)->Apply(on_threads);
BENCHMARK_CAPTURE(conv, pointwise, 56, {256, 64, 1, 1}, 1, 1)->Apply(on_threads);
BENCHMARK_CAPTURE(conv, strided, 56, {128, 128, 3, 3}, 2, 1)->Apply(on_threads);
BENCHMARK_CAPTURE(conv, winograd, 28, {128, 128, 3, 3}, 1, 1)->Apply(on_threads);
BENCHMARK_CAPTURE(conv, depthwise, 56, {144, 1, 3, 3}, 1, 144)->Apply(on_threads);
BENCHMARK_CAPTURE(expanded_conv, sixfold, 56, 24, 144)->Apply(on_threads);
BENCHMARK_CAPTURE(attention, encoder, 6, 197, 64)->Apply(on_threads);

}  // namespace
}  // namespace ranvier
