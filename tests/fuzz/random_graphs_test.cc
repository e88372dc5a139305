// RANVIER_FUZZ_COUNT sets how many graphs are tried, and RANVIER_FUZZ_SEED the seed of the first.
#include "base/error.h"
#include "fuzz/random_graph.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "reference/interpreter.h"
#include "support/on_cpu.h"

namespace ranvier::test {
namespace {

class Trial {
 public:
  explicit Trial(uint64_t seed) : seed_(seed), graph_(seed) {}

  // Says what went wrong first, or nothing.
  std::string fault() {
    try {
      const ir::Module module = graph_.build(Known::Ranks);
      doing_ = "interpreting\n" + ir::print(module);
      for (const Data& inputs : graph_.runs) {
        std::optional<Data>& results = expected_.emplace_back();
        allow_failure(graph_.may_fail(), [&] { results = reference::interpret(module, inputs); });
      }
      check(Known::Ranks);
      if (!graph_.may_fail()) {
        check(Known::Shapes);
        check(Known::Contents);
      }
    } catch (const std::exception& error) {
      const bool never_valid =
          graph_.may_fail() && dynamic_cast<const ShapeError*>(&error) != nullptr &&
          std::none_of(expected_.begin(), expected_.end(), [](const auto& run) { return run.has_value(); });
      if (!never_valid) return fmt::format("{}, {}", error.what(), doing_);
    }
    return "";
  }

 private:
  static void allow_failure(bool allowed, const std::function<void()>& action) {
    allowed ? static_cast<void>(error_of(action)) : action();
  }

  // Where the interpreter failed, a pass may have dropped the cause as dead code. The next run must be right anyhow.
  void expect(size_t run, const std::function<Data(const Data&)>& compute) const {
    const std::optional<Data>& expected = expected_[run];
    allow_failure(!expected, [&] {
      const Data actual = compute(graph_.runs[run]);
      const testing::AssertionResult result =
          agree(Datum::list(actual), Datum::list(expected.value_or(actual)), kRandomGraphTolerance);
      if (!result) throw std::runtime_error(result.message());
    });
  }

  void check(Known known) {
    doing_ = "building";
    const ir::Module module = graph_.build(known);
    const std::string built = ir::print(module);
    doing_ = "interpreting\n" + built;
    expect(0, [&](const Data& inputs) { return reference::interpret(module, inputs); });

    for (const bool optimize : {false, true}) {
      doing_ = "compiling\n" + built;
      CpuProgram compiled(graph_.build(known), {.optimize = optimize});
      const std::string text = ir::print(compiled.program().module());
      const std::string history = (optimize ? built : "") + text + compiled.program().describe();
      // The last run has the first one's inputs.
      for (size_t run = 0; run < expected_.size(); run += known == Known::Ranks ? 1 : expected_.size() - 1) {
        doing_ = fmt::format("in run {} of\n{}", run, history);
        expect(run, [&](const Data& inputs) {
          if ((seed_ + run) % 3 == 0) compiled.prepare(inputs);
          return compiled.run(inputs);
        });
      }
      if (!optimize || text.find("{...}") != std::string::npos) continue;
      doing_ = "reading back\n" + text;
      const ir::Module read = ir::parse(text);
      ir::verify(read);
      expect(0, [&](const Data& inputs) { return reference::interpret(read, inputs); });
    }
  }

  uint64_t seed_;
  RandomGraph graph_;
  std::vector<std::optional<Data>> expected_;  // for each run
  std::string doing_ = "building";
};

TEST(RandomGraphs, GiveWhatTheInterpreterGives) {
  const uint64_t first = fuzz_setting("RANVIER_FUZZ_SEED", 0);
  const uint64_t count = fuzz_setting("RANVIER_FUZZ_COUNT", 200);
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const std::string fault = Trial(seed).fault();
    EXPECT_TRUE(fault.empty()) << "seed " << seed << ": " << fault;
  }
}

}  // namespace
}  // namespace ranvier::test
