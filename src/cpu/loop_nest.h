#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/kernel.h"

namespace ranvier::cpu {

// One shape that several strided operands walk together, with as few axes as their strides allow, and at least two.
// The last two are called rows and columns; each position on the others is a plane.
class LoopNest {
 public:
  explicit LoopNest(size_t operands) : strides_(operands) {}

  // The operands are the inputs, which broadcast to the outputs' shape, and then the outputs.
  void bind(std::span<const runtime::Operand> inputs, std::span<const runtime::Operand> outputs);
  // Makes `axis` the rows.
  void move_to_rows(size_t axis);

  size_t rank() const { return shape_.size(); }
  int64_t planes() const { return planes_; }
  int64_t rows() const { return shape_[rank() - 2]; }
  int64_t columns() const { return shape_.back(); }

  // In bytes.
  int64_t stride(size_t operand, size_t axis) const { return strides_[operand][axis]; }
  int64_t row_stride(size_t operand) const { return stride(operand, rank() - 2); }
  int64_t column_stride(size_t operand) const { return stride(operand, rank() - 1); }
  int64_t plane_offset(size_t operand, int64_t plane) const {
    int64_t offset = 0;
    for (size_t axis = rank() - 2; plane > 0 && axis-- > 0; plane /= shape_[axis]) {
      offset += plane % shape_[axis] * stride(operand, axis);
    }
    return offset;
  }

 private:
  void count_planes();

  Extents shape_;
  std::vector<Extents> strides_;
  int64_t planes_ = 1;
};

// A rectangle of elements in memory, with strides in bytes.
struct Patch {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
};

void copy_patch(const Patch& from, const Patch& to, int64_t rows, int64_t columns, size_t element_size);

}  // namespace ranvier::cpu
