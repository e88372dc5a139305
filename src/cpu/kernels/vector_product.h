#pragma once

#include "cpu/kernels/panels.h"

namespace ranvier::cpu {

// Whether multiply_vector takes a matrix: it must be dense along one of its axes.
inline bool suits_vector_product(const MatrixView& b, int64_t depth, int64_t columns) {
  return b.column_stride == 1 || b.row_stride == 1 || columns == 1 || depth <= 1;
}

// c[columns] = a[depth] b[depth, columns], reading b where it lies: for one row, packing would cost more than this.
void multiply_vector(const float* a, const MatrixView& b, float* c, int64_t depth, int64_t columns);

}  // namespace ranvier::cpu
