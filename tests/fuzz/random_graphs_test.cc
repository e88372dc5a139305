// RANVIER_FUZZ_COUNT sets how many graphs are tried, and RANVIER_FUZZ_SEED the seed of the first.
#include <cstdlib>

#include "base/error.h"
#include "base/numeric.h"
#include "fuzz/generator.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "reference/interpreter.h"
#include "support/on_cpu.h"

namespace ranvier::test {
namespace {

// For the last steps, which round numbers of up to 64. Whole numbers must still be equal.
constexpr Tolerance kTolerance{2e-4};

// How much is known of the inputs when the graph is built.
enum class Known : uint8_t { Ranks, Shapes, Contents };

class RandomGraph {
 public:
  explicit RandomGraph(uint64_t seed) : seed_(seed) {
    Random random(~seed);
    for (int64_t more = random.integer(1, 3); more > 0; --more) {
      inputs_.push_back({random.pick({DType::Float32, DType::Float32, DType::Int32, DType::Int64}),
                         random.shape(random.pick({0, 1, 2, 2, 2, 3, 3, 4}), -kSymbols, 4)});
    }
    for (Data& run : runs) {
      Ints sizes(kSymbols + 1);
      for (int64_t& size : sizes) size = random.chance(0.1) ? 0 : random.integer(1, 5);
      for (Input input : inputs_) {
        for (int64_t& size : input.sizes) size = size > 0 ? size : sizes[-size];
        run.emplace_back(converted(random.tensor(DType::Int32, input.sizes, -4, 4), input.dtype));
      }
    }
    runs.push_back(runs[0]);
  }

  // Shapes and contents are those of the first run.
  ir::Module build(Known known) const {
    ir::Module module;
    Builder b(module);
    Dims symbols;
    for (int i = 0; i <= kSymbols; ++i)
      symbols.push_back(module.symbols->symbol(std::string(1, static_cast<char>('a' + i))));
    std::vector<Item> items;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Tensor& first = runs[0][i].tensor();
      Shape shape;
      for (const int64_t size : known == Known::Ranks ? inputs_[i].sizes : first.shape) {
        shape.push_back(size > 0 || known != Known::Ranks ? size : symbols[-size]);
      }
      ir::Value* parameter = b.parameter(ir::Type::tensor(first.dtype, shape), "x" + std::to_string(i));
      items.push_back({known == Known::Contents ? b.constant(first) : parameter, 5, 4});
    }
    b.finish(Generator(b, seed_, items).generate(1 + static_cast<int>(seed_ % 16), may_fail()));
    ir::verify(module);
    return module;
  }

  bool may_fail() const { return seed_ % 7 == 0; }

  std::vector<Data> runs = std::vector<Data>(4);

 private:
  static constexpr int kSymbols = 2;

  struct Input {
    DType dtype;
    Extents sizes;  // one that is not positive picks a symbol
  };

  uint64_t seed_;
  std::vector<Input> inputs_;
};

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
          agree(Datum::list(actual), Datum::list(expected.value_or(actual)), kTolerance);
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

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

TEST(RandomGraphs, GiveWhatTheInterpreterGives) {
  const uint64_t first = setting("RANVIER_FUZZ_SEED", 0);
  const uint64_t count = setting("RANVIER_FUZZ_COUNT", 200);
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const std::string fault = Trial(seed).fault();
    EXPECT_TRUE(fault.empty()) << "seed " << seed << ": " << fault;
  }
}

}  // namespace
}  // namespace ranvier::test
