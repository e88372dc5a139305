#pragma once

#include <cstdint>

namespace ranvier::cpu {

// Each position of a resized axis, as a weighted sum of adjacent positions of the input.
struct Blends {
  static constexpr int kMostTaps = 4;
  // Of 4 bytes, for each position.
  static constexpr int kWords = 2 + kMostTaps;

  int64_t positions = 0;
  int most_taps = 0;  // that any position has
  int32_t* firsts = nullptr;
  int32_t* counts = nullptr;
  float* weights = nullptr;  // [kMostTaps][positions]

  float weight(int64_t position, int tap) const { return weights[tap * positions + position]; }
};

// Resizes a line whose positions each hold `inner` floats.
void resample_line(const float* from, const Blends& blends, int64_t inner, float* to);

// to += weight * from
void add_weighted(const float* from, float weight, float* to, int64_t count);

}  // namespace ranvier::cpu
