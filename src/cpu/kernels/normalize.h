// Softmax and layer normalisation. The result may be the operand.
#pragma once

#include <cstdint>

namespace ranvier::cpu {

// Along each of `rows` dense rows.
void softmax_rows(const float* x, float* y, int64_t rows, int64_t length, bool log);

// Down each of `columns` adjacent columns, whose `length` elements are `stride` apart.
void softmax_columns(const float* x, float* y, int64_t length, int64_t stride, int64_t columns, bool log);

// Rows of attention scores, to be turned in place into softmax(scale * scores + mask).
struct Scores {
  float* data;
  int64_t stride;  // leaves room for whole vectors
  int64_t rows;
  int64_t length;
  float scale;
  const float* mask;  // may be null
  int64_t mask_row_stride;
  bool mask_is_dense;  // or else it has one element for each row
  bool zero_nan_rows;
};
void weigh_scores(const Scores& scores);

struct Normalization {
  int64_t width;
  float epsilon;
  bool center;
  const float* gain;  // both null, or neither
  const float* bias;
};
void normalize_rows(const Normalization& how, const float* x, float* y, int64_t rows);

}  // namespace ranvier::cpu
