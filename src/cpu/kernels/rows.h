#pragma once

#include "reference/rows.h"

namespace ranvier::cpu {

// A vector version of reference::row_function(map, operand).pointer, or null. It does not read its RowFunction.
reference::RowFunction::Pointer fast_row(const ir::Map& map, DType operand);

// The part of fast_row that is not from float32 to float32: tests, selection, casts, logic and integers.
reference::RowFunction::Pointer fast_mixed_row(const ir::Map& map, DType operand);

}  // namespace ranvier::cpu
