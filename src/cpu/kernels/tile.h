// The innermost loop of every matrix product and dense convolution: a few rows by a few vectors, summed in registers.
#pragma once

#include <cstdint>

#include "cpu/kernels/finish.h"

namespace ranvier::cpu {

// One stretch of the depth of one panel of B, applied to a block of rows. A row of A is `segment_count` runs of
// `length` floats, such as the taps of a convolution. Offsets count floats.
struct Sweep {
  const float* a;
  const int64_t* a_rows;
  const int64_t* segments;
  int64_t segment_count;
  int64_t length;

  const float* b;  // [segment_count * length][whole vectors]

  float* c;
  const int64_t* c_rows;
  int64_t columns;

  bool resumes;          // the sums start from what is in C
  const float* bias;     // or else from this, or from 0
  const Finish* finish;  // null until the last stretch
  const float* addend;
  const int64_t* addend_rows;

  // What the next sweep will read. It is fetched into the second-level cache, `ahead_step` bytes at a time.
  static constexpr int kStepsPerFetch = 2;  // of the depth
  const char* ahead;
  int64_t ahead_step;
  // Whether each tile's part of C and of the addend is fetched while its sums are made.
  bool fetches_rows;
};

// The tile kernels of one instruction set.
struct Tiles {
  static constexpr int kMostVectors = 4;
  static constexpr int kMostRows = 8;

  // Computes `count` tiles, one below the other, from `first_row`; and moves `ahead` on.
  using Kernel = void (*)(Sweep& sweep, int64_t first_row, int64_t count);

  int lanes = 0;
  int most_vectors = 0;
  int most_rows[kMostVectors + 1] = {};                  // by vectors
  Kernel kernels[kMostVectors + 1][kMostRows + 1] = {};  // by vectors and rows
};

const Tiles& machine_tiles();

}  // namespace ranvier::cpu
