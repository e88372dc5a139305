#pragma once

#include <cstdint>

namespace ranvier::cpu {

// One position of a resized axis, as a weighted sum of adjacent positions of the input.
struct Blend {
  static constexpr int kMostTaps = 4;

  int32_t first;
  int32_t count;
  float weights[kMostTaps];
};

// Resizes a line whose positions each hold `inner` floats.
void resample_line(const float* from, const Blend* blends, int64_t positions, int64_t inner, float* to);

// to += weight * from
void add_weighted(const float* from, float weight, float* to, int64_t count);

}  // namespace ranvier::cpu
