#pragma once

#include <cstdint>

namespace ranvier::cpu {

// to[c * to_stride + r] = from[r * from_stride + c], for elements of 4 bytes. The two do not overlap.
void transpose_32(const void* from, int64_t from_stride, void* to, int64_t to_stride, int64_t rows, int64_t columns);

}  // namespace ranvier::cpu
