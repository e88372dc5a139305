#pragma once

#include <cstdlib>

#include "base/numeric.h"
#include "fuzz/generator.h"
#include "ir/verify.h"
#include "support/on_cpu.h"

namespace ranvier::test {

// For the last steps, which round numbers of up to 64. Whole numbers must still be equal.
inline constexpr Tolerance kRandomGraphTolerance{2e-4};

// How much is known of the inputs when the graph is built.
enum class Known : uint8_t { Ranks, Shapes, Contents };

// A graph from a seed, with inputs for several runs.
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

inline uint64_t fuzz_setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

}  // namespace ranvier::test
