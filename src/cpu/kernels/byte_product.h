// Products of matrices whose floats are whole numbers, where each row of A and each column of B spans at most 255, as
// those of quantised models do. Less an offset they are bytes, of which x86 multiplies two or four in each lane.
#pragma once

#include <cstdint>

namespace ranvier::cpu {

// Both operands are packed into words that hold `group` steps of the depth.
//
// A row of A is its words, its offset and the sum of its bytes. A panel of B is as many rows of `width` words, then
// the sum of each column, and each column's offset.
struct ByteProduct {
  static constexpr int kExtraWords = 2;

  int group;
  int width;
  void (*pack_row)(const float* row, int64_t depth, int32_t* packed);
  // `words` leaves out the extra ones. Row r of the result starts at c + c_rows[r].
  void (*multiply)(const int32_t* a, const int32_t* panel, int64_t words, float* c, const int64_t* c_rows, int64_t rows,
                   int64_t columns);
};

// Null where the machine's float kernels are as fast.
const ByteProduct* machine_byte_product();

}  // namespace ranvier::cpu
