#pragma once

#include "ir/ops.h"

namespace ranvier::reference {

// One scalar function over `count` elements that lie side by side in each operand. Unused operands may be null, and
// the result may be one of the operands where their element sizes agree. It never touches the heap.
struct RowFunction {
  using Pointer = void (*)(const RowFunction& self, void* result, const void* a, const void* b, const void* c,
                           int64_t count);

  Pointer pointer = nullptr;
  ir::Map map;
  DType operand = DType::Undefined;

  void operator()(void* result, const void* a, const void* b, const void* c, int64_t count) const {
    pointer(*this, result, a, b, c, count);
  }
};

// `operand` is the type of the last operand. Casts to and from strings have no row function.
RowFunction row_function(const ir::Map& map, DType operand);

}  // namespace ranvier::reference
