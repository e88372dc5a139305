#pragma once

#include <array>
#include <cstdint>

#include "base/extents.h"

namespace ranvier::cpu {

// Positions numbered in row-major order, each with an offset in each of several operands.
template <int kOperands>
class IndexSpace {
 public:
  using Offsets = std::array<int64_t, kOperands>;

  IndexSpace() { clear(); }

  void clear() {
    rank_ = 1;
    count_ = 1;
    axes_[0] = {1, {}};
  }

  // Adds an innermost axis, which joins the one before it where the strides allow.
  void add_axis(int64_t size, const Offsets& strides) {
    if (size == 1) return;
    Axis& last = axes_[rank_ - 1];
    bool joins = true;
    for (int i = 0; i < kOperands; ++i) joins = joins && last.strides[i] == strides[i] * size;
    if (joins || last.size == 1) {
      last = {last.size * size, strides};
    } else {
      axes_[rank_++] = {size, strides};
    }
    count_ *= size;
  }

  int64_t count() const { return count_; }

  Offsets offsets(int64_t index) const {
    Offsets result{};
    for (int axis = rank_ - 1; axis >= 0 && index > 0; --axis) {
      const int64_t position = axis == 0 ? index : index % axes_[axis].size;
      if (axis > 0) index /= axes_[axis].size;
      for (int i = 0; i < kOperands; ++i) result[i] += position * axes_[axis].strides[i];
    }
    return result;
  }

  // Writes the offsets of `count` positions from `first`, a table for each operand.
  template <size_t kCapacity>
  void list(int64_t first, int64_t count, int64_t (&tables)[kOperands][kCapacity]) const {
    const Axis inner = axes_[rank_ - 1];
    int64_t position = first < inner.size ? first : first % inner.size;
    for (int64_t done = 0; done < count; position = 0) {
      Offsets next = offsets(first + done);
      for (const int64_t end = std::min(count, done + inner.size - position); done < end; ++done) {
        for (int i = 0; i < kOperands; ++i) {
          tables[i][done] = next[i];
          next[i] += inner.strides[i];
        }
      }
    }
  }

 private:
  struct Axis {
    int64_t size;
    Offsets strides;
  };

  int rank_ = 1;
  int64_t count_ = 1;
  Axis axes_[kMaxRank];
};

}  // namespace ranvier::cpu
