// Buffers that are never alive together share a block. Sizes are symbolic, so which go together is settled here, and
// the runtime only adds up the blocks when shapes change.
#include <algorithm>
#include <cmath>

#include "plan/planner.h"

namespace ranvier::plan {
namespace {

// In a numbering of all steps in which a region's follow their owner.
struct Lifetime {
  int first = -1;
  int last = -1;
  bool in_region = false;
};

class Lifetimes {
 public:
  explicit Lifetimes(const Plan& plan) : plan_(plan), lifetimes_(plan.buffers.size()) {
    walk(plan.main, false);
    ++now_;
    for (const Place& result : plan.results) use(result, false);
  }

  const Lifetime& operator[](size_t buffer) const { return lifetimes_[buffer]; }

 private:
  struct OpenLoop {
    int start;
    std::vector<int> outer_buffers;  // which must last through every turn
  };

  void walk(const Routine& routine, bool in_region) {
    for (const Step& step : routine.steps) {
      ++now_;
      for (const Place& place : step.inputs) use(place, in_region);
      for (const Place& place : step.outputs) use(place, in_region);
      if (step.kind == Step::Kind::Loop) loops_.push_back({now_, {}});
      for (const Routine& inner : step.routines) walk(inner, true);
      if (step.kind != Step::Kind::Loop) continue;
      for (const int buffer : loops_.back().outer_buffers) lifetimes_[buffer].last = now_;
      loops_.pop_back();
    }
  }

  void use(const Place& place, bool in_region) {
    if (!place.is_view()) return;
    const int buffer = place.view.buffer;
    Lifetime& lifetime = lifetimes_[buffer];
    if (lifetime.first < 0) {
      lifetime.first = plan_.buffers[buffer].spans_turns && !loops_.empty() ? loops_.back().start : now_;
      lifetime.in_region = in_region;
    }
    lifetime.last = now_;
    const auto entered_since =
        std::ranges::find_if(loops_, [&](const OpenLoop& loop) { return loop.start >= lifetime.first; });
    if (entered_since != loops_.end()) entered_since->outer_buffers.push_back(buffer);
  }

  const Plan& plan_;
  std::vector<Lifetime> lifetimes_;
  std::vector<OpenLoop> loops_;
  int now_ = 0;
};

// Only to tell large buffers from small ones, so any middling value will do for a symbol.
double typical_bytes(const Buffer& buffer) {
  constexpr int64_t kTypicalSize = 64;
  auto bytes = static_cast<double>(size_of(buffer.dtype));
  for (const Dim dim : buffer.shape) {
    bytes *= std::max(1.0, static_cast<double>(substitute(dim, [](Dim) { return kTypicalSize; }).constant()));
  }
  return bytes;
}

struct SharedBlock {
  int block;
  double bytes;
  int free_after;
};

// Lower is better: the bytes that the block would grow by, then those it would waste, then how cold it is.
std::tuple<double, double, int> misfit(const SharedBlock& shared, double bytes) {
  return {std::max(0.0, bytes - shared.bytes), std::max(0.0, shared.bytes - bytes), -shared.free_after};
}

}  // namespace

bool depends_only_on(const Shape& shape, const Dims& symbols) {
  bool only = true;
  for (const Dim dim : shape)
    for_each_symbol(dim, [&](Dim symbol) { only &= std::ranges::count(symbols, symbol) > 0; });
  return only;
}

void share_blocks(Plan& plan, const Dims& input_symbols) {
  // A small value that lives long must not pin a large block.
  constexpr double kWorstWaste = 16;
  const Lifetimes lifetimes(plan);
  std::vector<int> order;
  for (int i = 0; i < std::ssize(plan.buffers); ++i) {
    const int block = plan.buffers[i].block;
    if (lifetimes[i].first >= 0 && block < 0) order.push_back(i);
    if (lifetimes[i].first < 0 && block >= 0) plan.blocks[block].constant = nullptr;
  }
  std::ranges::stable_sort(order, {}, [&](int i) { return lifetimes[i].first; });

  std::vector<SharedBlock> free;
  std::vector<SharedBlock> busy;  // a heap, with the block that comes free first on top
  const auto frees_later = [](const SharedBlock& a, const SharedBlock& b) { return a.free_after > b.free_after; };
  for (const int i : order) {
    while (!busy.empty() && busy.front().free_after < lifetimes[i].first) {
      std::ranges::pop_heap(busy, frees_later);
      free.push_back(busy.back());
      busy.pop_back();
    }
    Buffer& buffer = plan.buffers[i];
    // A region may never be entered, and its sizes may then make no sense.
    const bool on_entry = !lifetimes[i].in_region && depends_only_on(buffer.shape, input_symbols);
    const Block::Kind kind = on_entry ? Block::Kind::Arena : Block::Kind::Growing;
    const double bytes = typical_bytes(buffer);
    auto best = free.end();
    for (auto each = free.begin(); each != free.end(); ++each) {
      if (plan.blocks[each->block].kind != kind || each->bytes > kWorstWaste * bytes) continue;
      if (best == free.end() || misfit(*each, bytes) < misfit(*best, bytes)) best = each;
    }
    SharedBlock chosen{static_cast<int>(plan.blocks.size()), bytes, lifetimes[i].last};
    if (best == free.end()) {
      plan.blocks.push_back({kind});
    } else {
      chosen = {best->block, std::max(bytes, best->bytes), lifetimes[i].last};
      free.erase(best);
    }
    busy.push_back(chosen);
    std::ranges::push_heap(busy, frees_later);

    buffer.block = chosen.block;
    std::vector<int>& sizes = plan.blocks[chosen.block].buffers;
    const auto same_size = [&](int other) {
      return plan.buffers[other].dtype == buffer.dtype && plan.buffers[other].shape == buffer.shape;
    };
    if (on_entry && std::ranges::none_of(sizes, same_size)) sizes.push_back(i);
  }
}

}  // namespace ranvier::plan
