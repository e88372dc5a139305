#include <atomic>
#include <cstdlib>
#include <new>

#include "engine/helpers.h"

namespace {

// On every thread. The other forms of `new` call these two.
std::atomic<size_t> allocations = 0;

void* counted(size_t size, size_t alignment) {
  ++allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, sizeof(void*)), size) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

void* operator new(size_t size) { return counted(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t alignment) { return counted(size, static_cast<size_t>(alignment)); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }

namespace ranvier {
namespace {

template <class Work>
size_t allocations_in(const Work& work) {
  const size_t before = allocations;
  work();
  return allocations - before;
}

struct Case {
  std::string model;
  std::string input;
  std::vector<int64_t> small;
  std::vector<int64_t> large;
};

void PrintTo(const Case& each, std::ostream* stream) { *stream << each.model; }

class Allocation : public testing::TestWithParam<Case> {
 protected:
  const Engine engine_ = build(model_path(GetParam().model), Options().threads(2));
  const Floats data_ = varied(1 << 16);
  const Input small_{GetParam().input, {data_.data(), GetParam().small}};
  const Input large_{GetParam().input, {data_.data(), GetParam().large}};
};

TEST_P(Allocation, NoneForShapesThatAContextHasMet) {
  Context context = engine_.context();
  const auto run_both = [&] {
    context.run({small_});
    context.run({large_});
  };
  EXPECT_GT(allocations_in(run_both), 0);
  for (int turn = 0; turn < 5; ++turn) EXPECT_EQ(allocations_in(run_both), 0);
}

TEST_P(Allocation, NoneForAShapeThatAnEngineHasMet) {
  const auto run = [&] { engine_.run({large_}); };
  EXPECT_GT(allocations_in(run), 0);
  EXPECT_EQ(allocations_in(run), 0);
}

TEST_P(Allocation, NoneAfterPreparing) {
  Context context = engine_.context();
  Floats output(1 << 10);
  context.set_output(engine_.outputs()[0].name(), output.data(), output.size() * sizeof(float));
  context.prepare({{GetParam().input, GetParam().large}}, true);
  EXPECT_EQ(allocations_in([&] { context.run({large_}); }), 0);
  EXPECT_EQ(output[0], engine_.run({large_})[0].elements<float>()[0]);
}

INSTANTIATE_TEST_SUITE_P(Models, Allocation,
                         testing::Values(Case{"lstm", "x", {1, 10, 8}, {4, 60, 8}},
                                         Case{"convolutional", "image", {1, 3, 16, 16}, {2, 3, 96, 80}}));

}  // namespace
}  // namespace ranvier
