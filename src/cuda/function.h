// Generated kernels, and how they are launched.
//
// A kernel is `extern "C" __global__ void NAME(Parameters p)`. Its one parameter is a struct of 8-byte members (long
// long, double and pointers, and arrays and structs of those), which `Arguments` fills in order.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/error.h"

namespace ranvier::cuda {

// One entry point of one source. The device owns it, and compiles all that were asked for together, before any runs.
struct Function;

// Where a tensor starts. In a loop that runs on the card, only the card knows an offset that depends on the turn.
// A kernel sees `struct { char* base; const long long* moved; }`, and takes `base + (moved ? *moved : 0)`.
struct Address {
  std::byte* base = nullptr;
  const int64_t* moved = nullptr;  // device memory
};

// Where a kernel reports bad data, such as an index out of range. It sees `struct { long long* record; long long
// step; }`. The thread whose `atomicCAS(record, 0, step)` gives 0 writes the details to record[1], [2] and [3]. The
// kernel then goes on without touching memory that is not its own, and so do the steps after it.
struct FaultSink {
  int64_t* record = nullptr;  // device memory
  int64_t step = 0;           // never 0
};
using FaultDetails = std::array<int64_t, 3>;

struct Grid {
  std::array<uint32_t, 3> blocks{1, 1, 1};  // a launch with a 0 here is skipped
  std::array<uint32_t, 3> threads{1, 1, 1};
  uint32_t shared_bytes = 0;  // dynamic, up to Hardware::shared_bytes_per_block
};

class Arguments {
 public:
  static constexpr size_t kMostWords = 512;  // 4 KiB, which every driver takes

  Arguments& integer(int64_t value) {
    if (count_ == kMostWords) fail("this operation has too many operands and axes for one CUDA kernel");
    words_[count_++] = value;
    return *this;
  }
  Arguments& integers(std::span<const int64_t> values) {
    for (const int64_t value : values) integer(value);
    return *this;
  }
  Arguments& real(double value) { return integer(std::bit_cast<int64_t>(value)); }
  Arguments& pointer(const void* value) { return integer(reinterpret_cast<intptr_t>(value)); }
  Arguments& address(const Address& value) { return pointer(value.base).pointer(value.moved); }
  Arguments& fault(const FaultSink& value) { return pointer(value.record).integer(value.step); }

  std::span<const int64_t> words() const { return std::span(words_).first(count_); }

 private:
  std::array<int64_t, kMostWords> words_;
  size_t count_ = 0;
};

}  // namespace ranvier::cuda
