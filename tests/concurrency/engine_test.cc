#include <functional>
#include <latch>
#include <thread>

#include "engine/helpers.h"

namespace ranvier {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

constexpr int kThreads = 8;

// They start together, so that they also meet in what an engine does only once.
void on_eight_threads(const std::function<void(int)>& work) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads[i] = std::jthread([&, i] {
      start.arrive_and_wait();
      work(i);
    });
  }
}

// Each thread takes turns with eight shapes, and must get the bits that another engine gave on one thread.
void expect_shared(const std::string& model, int turns, const std::function<std::vector<int64_t>(int64_t)>& shape_for) {
  const auto run = [&](const Engine& engine, int64_t seed) {
    const std::vector<int64_t> shape = shape_for(seed);
    const Floats x = varied(Value(DType::Float32, nullptr, shape).bytes() / sizeof(float), seed);
    return elements_of(engine.run({{engine.inputs()[0].name(), {x.data(), shape}}})[0]);
  };
  const Engine alone = build(model_path(model), Options().threads(2));
  std::vector<Floats> expected(kThreads);
  for (int i = 0; i < kThreads; ++i) expected[i] = run(alone, i);
  const Engine shared = build(model_path(model), Options().threads(2));
  on_eight_threads([&](int i) {
    for (int turn = i; turn < i + turns; ++turn) ASSERT_EQ(run(shared, turn % kThreads), expected[turn % kThreads]);
  });
}

int64_t collatz_steps(Context& context, int64_t start) {
  return context.run({{"start", {&start, {}}}})[0].elements<int64_t>()[0];
}

TEST(Concurrency, ThreadsShareALoop) {
  expect_shared("lstm", 24, [](int64_t seed) { return std::vector<int64_t>{seed + 1, 20, 8}; });
}

TEST(Concurrency, ThreadsShareConvolutionsAndTheirWorkers) {
  expect_shared("convolutional", 8, [](int64_t seed) { return std::vector<int64_t>{1, 3, 40 + seed, 40}; });
}

TEST(Concurrency, ThreadsCompileADeferredRegionForTheirRanks) {
  expect_shared("any_rank", 8, [](int64_t seed) { return std::vector<int64_t>(seed, 2); });
}

TEST(Concurrency, ThreadsCompileTheVariantThatReplacesADefault) {
  const Engine engine = build(model_path("with_default"));
  on_eight_threads([&](int i) {
    const float gain = i;
    EXPECT_THAT(elements_of(engine.run({{"x", {&gain, {1}}}, {"gain", {&gain, {}}}})[0]), ElementsAre(i * i));
  });
}

TEST(Concurrency, ThreadsBuildEnginesAndPassStrings) {
  const Engine shared = build(model_path("strings"));
  on_eight_threads([&](int i) {
    const std::string text(20 + i, 'a');
    const std::string_view view = text;
    for (const Engine& engine : {shared, build(model_path("strings"))}) {
      EXPECT_THAT(elements_of<std::string_view>(engine.run({{"x", {&view, {1}}}})[0]), ElementsAre(text, text));
    }
  });
}

TEST(Concurrency, EachContextHasItsOwnDeadline) {
  const Engine engine = build(model_path("collatz"));
  on_eight_threads([&](int i) {
    Context context = engine.context();
    if (i % 2 == 0) {
      context.set_timeout(20ms);
      EXPECT_REFUSED(collatz_steps(context, 0), "time");
      context.set_timeout(std::nullopt);
    }
    EXPECT_EQ(collatz_steps(context, 27), 111);
  });
}

TEST(Concurrency, AnotherThreadCancelsARun) {
  Context context = build(model_path("collatz")).context();
  {
    const std::jthread canceller([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(5ms)) context.cancel();
    });
    EXPECT_REFUSED(collatz_steps(context, 0), "cancel");
  }
  context.cancel();
  EXPECT_EQ(collatz_steps(context, 27), 111);
}

}  // namespace
}  // namespace ranvier
