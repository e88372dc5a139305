#pragma once

#include <chrono>
#include <vector>

#include "base/error.h"
#include "runtime/compiled.h"
#include "runtime/executor.h"

namespace ranvier::runtime {

struct Memory {
  std::byte* data = nullptr;
  size_t capacity = 0;  // 0 where the memory is not the frame's own
  DeviceMemory owner;
};

class Action;

// The sizes, memory and boxes that the steps of one executor share. A device with memory of its own derives from it.
class Frame {
 public:
  Frame(const Program::Compiled& compiled, Allowance& limits);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  virtual ~Frame();

  const Program::Compiled& program;
  Allowance& allowance;
  std::vector<Memory> blocks;
  std::vector<Datum> boxes;
  Memory scratch;
  size_t alignment = HostMemory::kAlignment;  // of the blocks in the arena

  virtual std::unique_ptr<Action> make_action(const plan::Step& step);

  // ---- Sizes
  int slot(Dim dim) const { return program.sizes.slot(dim); }
  const int64_t& operator[](int slot) const { return sizes_[slot]; }
  int64_t size(Dim dim) const { return dim.is_constant() ? dim.constant() : sizes_[slot(dim)]; }
  Extents extents(const Dims& dims) const;

  void set(int symbol, int64_t value) {
    if (sizes_[symbol] == value) return;
    sizes_[symbol] = value;
    program.sizes.update(symbol, sizes_.data());
    for (bool* stale : watchers_[symbol]) *stale = true;
  }
  // As `set`, but fails for a value outside the symbol's range, on which the compiler has relied.
  void set_checked(Dim symbol, int64_t value);
  // Sets the symbols among the sizes of a parameter.
  void take_sizes(size_t parameter, const Datum& input);
  // Sets `*stale` whenever the symbol changes.
  void watch(int symbol, bool* stale) { watchers_[symbol].push_back(stale); }

  // ---- Memory
  Memory& block_of(int buffer) { return blocks[program.plan.buffers[buffer].block]; }
  bool is_growing(int buffer) const {
    return program.plan.blocks[program.plan.buffers[buffer].block].kind == plan::Block::Kind::Growing;
  }
  // Makes room for `bytes`. Where that takes a new allocation, the contents are lost.
  void ensure(Memory& memory, size_t bytes) {
    if (bytes > memory.capacity) grow(memory, bytes);
  }
  // As `ensure`, but keeps the contents, and takes no more than `bytes`.
  void enlarge(Memory& memory, size_t bytes);
  // Makes room for `needed` along the axis that grows, keeping what is there, and sets the capacity.
  void reserve(const plan::Reservation& room, int64_t needed);
  int64_t bytes_of(const plan::Buffer& buffer) const { return byte_count(buffer.dtype, extents(buffer.shape)); }
  Memory allocate(size_t bytes);
  void release(Memory& memory);
  // As Datum::kept, but what it copies counts towards the memory limit.
  Datum keep(const Datum& datum);
  virtual void copy(std::byte* to, const std::byte* from, size_t bytes) { program.device->copy(to, from, bytes); }
  // Makes a tensor that lies in a block one that the host can read.
  virtual void fetch(Tensor& /*tensor*/) {}
  Memory& new_memory() { return *extra_.emplace_back(std::make_unique<Memory>()); }
  // Fails where the caller has forbidden whatever `what` says that the run is about to do.
  void permit(std::string_view what) const;

  // ---- Time
  void start_clock();
  // Called between steps. Now and then it looks whether the run should stop.
  void tick() {
    if (--countdown_ <= 0) attend();
  }

 private:
  using Clock = std::chrono::steady_clock;

  virtual DeviceMemory obtain(size_t bytes) { return program.device->allocate(bytes); }
  void grow(Memory& memory, size_t bytes);
  void check_limit(size_t more) const;
  void attend();

  Ints sizes_;
  std::vector<std::vector<bool*>> watchers_;
  std::vector<std::unique_ptr<Memory>> extra_;
  int countdown_ = 1;
  int interval_ = 1;
  Clock::time_point last_attended_;
  Clock::time_point last_polled_;
};

// Ends a run that was cancelled or ran out of time. It is no node's fault, so it is passed on as it is.
class Stopped : public Error {
 public:
  using Error::Error;
};

}  // namespace ranvier::runtime
