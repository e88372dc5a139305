#include "runtime/frame.h"

#include <algorithm>

namespace ranvier::runtime {

void Allowance::enforce(std::chrono::steady_clock::time_point now) const {
  if (cancelled.load(std::memory_order_relaxed)) throw Stopped("the run was cancelled");
  if (deadline && now > *deadline) throw Stopped("the run did not end within its timeout");
}

Frame::Frame(const Program::Compiled& compiled, Allowance& limits)
    : program(compiled),
      allowance(limits),
      blocks(compiled.plan.blocks.size()),
      boxes(compiled.plan.box_count),
      sizes_(compiled.sizes.initial_table()),
      watchers_(sizes_.size()) {
  for (size_t i = 0; i < blocks.size(); ++i) blocks[i].data = compiled.constants[i].get();
}

Frame::~Frame() {
  for (Memory& block : blocks) release(block);
  for (const auto& memory : extra_) release(*memory);
  release(scratch);
}

Extents Frame::extents(const Dims& dims) const {
  Extents values;
  for (const Dim dim : dims) values.push_back(size(dim));
  return values;
}

void Frame::set_checked(Dim symbol, int64_t value) {
  const Range range = symbol.range();
  if (!range.contains(value))
    fail("the size {} is out of range: it must be from {} to {}", value, range.low, range.high);
  set(slot(symbol), value);
}

void Frame::take_sizes(size_t parameter, const Datum& input) {
  const Shape& shape = program.plan.parameters[parameter].view.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_symbol()) set_checked(shape[axis], input.tensor().shape[axis]);
  }
}

void Frame::permit(std::string_view what) const {
  if (allowance.strict) {
    fail(
        "the run would {}, which a context that was prepared with strict refuses; prepare it for these shapes, and "
        "where data decides a size, run it on the largest case before that",
        what);
  }
}

void Frame::check_limit(size_t more) const {
  if (!allowance.memory_limit) return;
  const size_t needed = allowance.memory_used + (allowance.memory_kept ? *allowance.memory_kept : 0) + more;
  if (needed > *allowance.memory_limit) {
    fail("the run needs {} bytes or more, and the memory limit is {}", needed, *allowance.memory_limit);
  }
}

Datum Frame::keep(const Datum& datum) {
  if (!allowance.memory_limit || datum.tensor().owner) return datum.kept();
  if (datum.is_list()) {
    std::vector<Datum> items;
    for (const Datum& item : datum.items()) items.push_back(keep(item));
    return Datum::list(std::move(items));
  }
  const size_t bytes = datum.tensor().bytes() + sizeof(Datum);
  check_limit(bytes);
  if (!allowance.memory_kept) allowance.memory_kept = std::make_shared<size_t>(0);
  Tensor copy = datum.tensor().clone();
  *allowance.memory_kept += bytes;
  const auto uncount = [owner = copy.owner, count = allowance.memory_kept, bytes](const Storage*) { *count -= bytes; };
  copy.owner = {copy.owner.get(), uncount};
  return copy;
}

Memory Frame::allocate(size_t bytes) {
  permit("allocate memory");
  check_limit(bytes);
  DeviceMemory owner = obtain(bytes);
  allowance.memory_used += bytes;
  std::byte* data = owner.get();
  return {data, bytes, std::move(owner)};
}

void Frame::release(Memory& memory) {
  allowance.memory_used -= memory.capacity;
  memory = {};
}

void Frame::grow(Memory& memory, size_t bytes) {
  permit("allocate memory");
  // Something that has grown once tends to grow again. Under a limit, though, no byte is taken on speculation.
  if (!allowance.memory_limit) bytes = std::max(bytes, memory.capacity + memory.capacity / 2);
  release(memory);
  memory = allocate(bytes);
}

void Frame::enlarge(Memory& memory, size_t bytes) {
  if (bytes <= memory.capacity) return;
  Memory larger = allocate(bytes);
  copy(larger.data, memory.data, memory.capacity);
  release(memory);
  memory = std::move(larger);
}

void Frame::reserve(const plan::Reservation& room, int64_t needed) {
  const int64_t kept = size(room.kept);
  int64_t capacity = size(room.capacity);
  if (kept > 0 && needed <= capacity) return;

  const DType dtype = program.plan.buffers[room.buffer].dtype;
  const int64_t outer = size(room.outer);
  const int64_t inner = size(room.inner);
  const int64_t unit = byte_count(dtype, Extents{outer, inner});
  Memory& memory = block_of(room.buffer);
  // While it is empty the block can be divided anew, for whatever the other axes are now.
  if (unit == 0 || kept == 0) capacity = unit == 0 ? needed : static_cast<int64_t>(memory.capacity) / unit;
  if (needed > capacity) {
    const int64_t doubled = std::max(needed, 2 * capacity);
    Memory larger = allocate(byte_count(dtype, Extents{outer, doubled, inner}));
    const int64_t row = unit / outer;
    for (int64_t i = 0; i < outer && kept > 0; ++i) {
      copy(larger.data + i * doubled * row, memory.data + i * capacity * row, kept * row);
    }
    release(memory);
    memory = std::move(larger);
    capacity = doubled;
  }
  set(slot(room.capacity), capacity);
}

void Frame::start_clock() {
  last_attended_ = last_polled_ = Clock::now();
  countdown_ = interval_ = 1;
}

void Frame::attend() {
  using namespace std::chrono_literals;
  // Reading the clock costs as much as a small step, so it is read less often while steps are quick.
  constexpr int kLongestInterval = 64;
  const Clock::time_point now = Clock::now();
  countdown_ = interval_ = now - last_attended_ > 200us ? 1 : std::min(4 * interval_, kLongestInterval);
  last_attended_ = now;
  allowance.enforce(now);
  if (allowance.poll && now - last_polled_ > 50ms) {
    last_polled_ = now;
    allowance.poll();
  }
}

}  // namespace ranvier::runtime
