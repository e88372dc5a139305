// RANVIER_FUZZ_COUNT sets how many graphs are tried, and RANVIER_FUZZ_SEED the seed of the first.
#include "cuda/device/helpers.h"
#include "fuzz/random_graph.h"
#include "reference/interpreter.h"

namespace ranvier::test {
namespace {

GpuProgram compile(const RandomGraph& graph, uint64_t seed) {
  return GpuProgram(graph.build(Known::Ranks), {.optimize = seed % 2 == 0, .use_conditionals = seed % 5 != 0});
}

void try_graph(const RandomGraph& graph, uint64_t seed) {
  const ir::Module module = graph.build(Known::Ranks);
  GpuProgram compiled = compile(graph, seed);
  for (size_t run = 0; run < graph.runs.size(); ++run) {
    const Data& inputs = graph.runs[run];
    const Datum expected = Datum::list(reference::interpret(module, inputs));
    if ((seed + run) % 3 == 0) compiled.prepare(inputs);
    for (int time = 0; time < 3; ++time) {
      ASSERT_TRUE(agree(Datum::list(compiled.run(inputs)), expected, kRandomGraphTolerance))
          << " in run " << run << ", time " << time << "\n"
          << compiled.plan();
    }
  }
}

TEST(RandomGraphs, GiveWhatTheInterpreterGives) {
  const uint64_t first = fuzz_setting("RANVIER_FUZZ_SEED", 0);
  for (uint64_t seed = first; seed < first + fuzz_setting("RANVIER_FUZZ_COUNT", 16); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    if (const RandomGraph graph(seed); !graph.may_fail()) {
      EXPECT_EQ(error_of([&] { try_graph(graph, seed); }), "no error");
    }
  }
}

// Few graphs have one, so they are sought out.
TEST(RandomGraphs, WithGrowingLoopsDoToo) {
  const uint64_t first = fuzz_setting("RANVIER_FUZZ_SEED", 0);
  const uint64_t wanted = fuzz_setting("RANVIER_FUZZ_COUNT", 16) / 4;
  uint64_t tried = 0;
  for (uint64_t seed = first; tried < wanted && seed < first + 100 * wanted; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const RandomGraph graph(seed);
    if (graph.may_fail() || compile(graph, seed).plan().find("loop.growing") == std::string::npos) continue;
    EXPECT_EQ(error_of([&] { try_graph(graph, seed); }), "no error");
    ++tried;
  }
  EXPECT_EQ(tried, wanted);
}

}  // namespace
}  // namespace ranvier::test
