#pragma once

#include <cstdint>
#include <limits>

#include "ir/function.h"

namespace ranvier::cpu {

// Applies a function in place to `rows` rows, which start at `offsets` from `data`.
using Activation = void (*)(float* data, const int64_t* offsets, int64_t rows, int64_t columns);

// Null for a function that has none.
Activation activation_for(ir::Fn fn);

// What happens to a sum before it leaves the first-level cache: activation(clamp(sum + bias + addend)).
struct Finish {
  // A bias is read in whole tiles, so this many floats follow its last element.
  static constexpr int64_t kBiasPadding = 64;

  const float* bias = nullptr;
  int64_t bias_stride = 0;  // 1, or 0 where all its elements are the same
  bool clamps = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  Activation activation = nullptr;

  const float* bias_at(int64_t column) const { return bias ? bias + column * bias_stride : nullptr; }
};

// Finishes a row of sums that is already in memory. `addend` may be null.
void finish_row(const Finish& finish, float* row, const float* addend, int64_t columns);

}  // namespace ranvier::cpu
