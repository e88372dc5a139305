#include "cuda/shim/scheduler.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <numeric>
#include <random>

#include "cuda/double/double.h"
#include "cuda/shim/fiber.h"

namespace ranvier::shim {
namespace {

constexpr size_t kMostThreads = 1024;

enum class Order { Forward, Reverse, Shuffled };

// Where a thread has stopped.
struct Stop {
  enum class Kind { Start, Warp, Barrier, End };

  Kind kind = Kind::Start;
  int site = 0;

  bool operator==(const Stop& other) const = default;
};

std::string describe(const Stop& stop) {
  if (stop.kind == Stop::Kind::End) return "has returned";
  return fmt::format("waits for its {} on line {}", stop.kind == Stop::Kind::Warp ? "warp" : "block", stop.site);
}

Dim3 position_in(Dim3 size, size_t index) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

size_t volume_of(Dim3 size) { return size_t{size.x} * size.y * size.z; }

Order order_from_environment() {
  const char* name = std::getenv("RANVIER_SHIM_ORDER");
  const std::string_view order = name != nullptr ? name : "";
  return order == "forward" ? Order::Forward : order == "reverse" ? Order::Reverse : Order::Shuffled;
}

class Scheduler {
 public:
  static Scheduler& get() {
    static auto& scheduler = *new Scheduler;
    return scheduler;
  }

  void run(const EntryPoint& entry, LibraryState& library, Dim3 grid, Dim3 block, const void* parameter) {
    entry_ = &entry;
    parameter_ = parameter;
    order_ = order_from_environment();
    library.state = &state_;
    state_.grid_size = grid;
    state_.block_size = block;
    threads_.resize(volume_of(block));
    for (size_t i = 0; i < threads_.size(); ++i) threads_[i].index = position_in(block, i);
    lanes_ = in_order(kWarpSize);
    for (const size_t index : in_order(volume_of(grid))) {
      state_.block = position_in(grid, index);
      // Not memset, which ASan would stop at the gaps between the variables.
      char* shared = library.shared_begin;
      size_t bytes = library.shared_end - library.shared_begin;
      asm volatile("rep stosb" : "+D"(shared), "+c"(bytes) : "a"(0xff) : "memory");
      run_block();
    }
  }

 private:
  struct Thread {
    Dim3 index;
    Stop stop;
    Fiber* fiber = nullptr;
  };

  Scheduler() {
    state_.meet_block = [](int site) { get().stop_at({Stop::Kind::Barrier, site}); };
    state_.meet_warp = [](int site, const void* offer, unsigned bytes) -> const Offer* {
      Scheduler& self = get();
      Offer* offers = self.offers_[self.round_ % 2];
      std::memcpy(&offers[(self.current_ - self.threads_.data()) % kWarpSize], offer, bytes);
      self.stop_at({Stop::Kind::Warp, site});
      return offers;
    };
    state_.set_conditional = cuda_double::set_conditional;
    state_.fail = [](const char* message) { cuda_double::violation(message); };
  }

  std::vector<size_t> in_order(size_t count) {
    std::vector<size_t> indices(count);
    std::iota(indices.begin(), indices.end(), 0);
    if (order_ == Order::Reverse) std::reverse(indices.begin(), indices.end());
    if (order_ == Order::Shuffled) std::shuffle(indices.begin(), indices.end(), random_);
    return indices;
  }

  void run_block() {
    for (Thread& thread : threads_) thread.stop = {};
    while (threads_[0].stop.kind != Stop::Kind::End) {
      for (const size_t warp : in_order((threads_.size() + kWarpSize - 1) / kWarpSize)) run_warp(warp * kWarpSize);
      require_together(0, threads_.size());
    }
  }

  void run_warp(size_t first) {
    const size_t end = std::min(first + kWarpSize, threads_.size());
    do {
      for (const size_t lane : lanes_) {
        if (first + lane < end) advance(threads_[first + lane]);
      }
      ++round_;
      require_together(first, end);
    } while (threads_[first].stop.kind == Stop::Kind::Warp);
  }

  void require_together(size_t first, size_t end) const {
    for (size_t i = first; i < end; ++i) {
      if (threads_[i].stop == threads_[first].stop) continue;
      cuda_double::violation(fmt::format("thread {} {}, but thread {} {}", first, describe(threads_[first].stop), i,
                                         describe(threads_[i].stop)));
    }
  }

  void advance(Thread& thread) {
    if (thread.stop.kind == Stop::Kind::Start) {
      if (idle_.empty()) idle_.push_back(&fibers_.emplace_back());
      thread.fiber = idle_.back();
      idle_.pop_back();
      thread.fiber->start([] {
        Scheduler& self = get();
        self.entry_->enter(self.parameter_);
        self.current_->stop = {Stop::Kind::End};
      });
    }
    current_ = &thread;
    state_.thread = thread.index;
    thread.fiber->resume();
    if (thread.stop.kind == Stop::Kind::End) idle_.push_back(thread.fiber);
  }

  void stop_at(Stop stop) {
    current_->stop = stop;
    current_->fiber->pause();
  }

  ThreadState state_;
  const EntryPoint* entry_ = nullptr;
  const void* parameter_ = nullptr;
  Order order_ = Order::Shuffled;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> idle_;
  std::vector<Thread> threads_;
  std::vector<size_t> lanes_;
  Thread* current_ = nullptr;
  // A lane makes its next offer while others still read the last ones.
  Offer offers_[2][kWarpSize] = {};
  size_t round_ = 0;
  std::minstd_rand random_{1};
};

}  // namespace

void run_threads(const EntryPoint& entry, LibraryState& library, Dim3 grid, Dim3 block, const void* parameter) {
  if (volume_of(grid) == 0 || grid.x > INT32_MAX || std::max(grid.y, grid.z) > UINT16_MAX || volume_of(block) == 0 ||
      volume_of(block) > kMostThreads || block.z > 64) {
    cuda_double::violation(fmt::format("no GPU launches {}x{}x{} blocks of {}x{}x{} threads", grid.x, grid.y, grid.z,
                                       block.x, block.y, block.z));
  }
  Scheduler::get().run(entry, library, grid, block, parameter);
}

}  // namespace ranvier::shim
