// Sums, minima and maxima of float32. Each takes at least one element, and passes NaN on.
#pragma once

#include <cstdint>

namespace ranvier::cpu {

enum class Fold : uint8_t { Sum, Min, Max };

// y[r] = the fold of row r of x, divided by `divisor`.
void fold_rows(Fold fold, const float* x, float* y, int64_t rows, int64_t length, float divisor);

// y[c] = the fold of x[c + i * stride] over `length` values of i, divided by `divisor`.
void fold_columns(Fold fold, const float* x, float* y, int64_t length, int64_t stride, int64_t columns, float divisor);

// The position in each row of its first NaN, or else of its first minimum or maximum.
void find_extremes(Fold fold, const float* x, int64_t* positions, int64_t rows, int64_t length);

}  // namespace ranvier::cpu
