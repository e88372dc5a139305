#pragma once

#include <cstdint>

namespace ranvier::cpu {

struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  // One of `parts` nearly equal pieces.
  Interval part(int64_t index, int64_t parts) const {
    if (parts == 1) return *this;
    return {begin + size() * index / parts, begin + size() * (index + 1) / parts};
  }
};

}  // namespace ranvier::cpu
