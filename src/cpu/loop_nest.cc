#include "cpu/loop_nest.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/kernels/transpose.h"

namespace ranvier::cpu {
namespace {

// From here on, calling memcpy costs less than it saves.
constexpr int64_t kLongRowBytes = 256;

template <size_t kSize>
void copy_short(std::byte* to, const std::byte* from, int64_t bytes) {
  // The last chunk overlaps the one before it, in place of a tail.
  for (int64_t at = 0; at + int64_t{kSize} < bytes; at += kSize) std::memcpy(to + at, from + at, kSize);
  std::memcpy(to + bytes - kSize, from + bytes - kSize, kSize);
}

template <size_t kSize>
void copy_elements(const Patch from, const Patch to, int64_t rows, int64_t columns) {
  constexpr size_t kChunk = 16;
  const int64_t bytes = columns * kSize;
  const bool side_by_side = from.column_stride == kSize && to.column_stride == kSize;
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* source = from.data + row * from.row_stride;
    std::byte* target = to.data + row * to.row_stride;
    if (side_by_side && bytes >= kLongRowBytes) {
      std::memcpy(target, source, bytes);
    } else if (side_by_side && bytes >= kChunk) {
      copy_short<kChunk>(target, source, bytes);
    } else if (from.column_stride == 0 && to.column_stride == kSize && bytes >= kChunk) {
      std::array<std::byte, kChunk> repeated;
      for (size_t at = 0; at < kChunk; at += kSize) std::memcpy(&repeated[at], source, kSize);
      for (int64_t at = 0; at + int64_t{kChunk} < bytes; at += kChunk)
        std::memcpy(target + at, repeated.data(), kChunk);
      std::memcpy(target + bytes - kChunk, repeated.data(), kChunk);
    } else {
      for (int64_t i = 0; i < columns; ++i)
        std::memcpy(target + i * to.column_stride, source + i * from.column_stride, kSize);
    }
  }
}

}  // namespace

void LoopNest::bind(std::span<const runtime::Operand> inputs, std::span<const runtime::Operand> outputs) {
  const IntSpan shape = outputs[0].shape;
  const auto stride_at = [&](size_t index, size_t axis) -> int64_t {
    const runtime::Operand& operand = index < inputs.size() ? inputs[index] : outputs[index - inputs.size()];
    const size_t missing = shape.size() - operand.shape.size();
    return axis < missing ? 0 : operand.strides[axis - missing] * static_cast<int64_t>(size_of(operand.dtype));
  };

  // Built from the innermost axis outwards, and then turned round.
  shape_.clear();
  for (Extents& strides : strides_) strides.clear();
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    bool merges = !shape_.empty();
    for (size_t i = 0; merges && i < strides_.size(); ++i)
      merges = stride_at(i, axis) == strides_[i].back() * shape_.back();
    if (merges) {
      shape_.back() *= shape[axis];
      continue;
    }
    shape_.push_back(shape[axis]);
    for (size_t i = 0; i < strides_.size(); ++i) strides_[i].push_back(stride_at(i, axis));
  }
  while (shape_.size() < 2) {
    shape_.push_back(1);
    for (Extents& strides : strides_) strides.push_back(0);
  }
  std::ranges::reverse(shape_);
  for (Extents& strides : strides_) std::ranges::reverse(strides);
  count_planes();
}

void LoopNest::move_to_rows(size_t axis) {
  std::swap(shape_[axis], shape_[rank() - 2]);
  for (Extents& strides : strides_) std::swap(strides[axis], strides[rank() - 2]);
  count_planes();
}

void LoopNest::count_planes() {
  planes_ = 1;
  for (size_t axis = 0; axis + 2 < rank(); ++axis) planes_ *= shape_[axis];
}

void copy_patch(const Patch& from, const Patch& to, int64_t rows, int64_t columns, size_t element_size) {
  switch (element_size) {
    case 1: return copy_elements<1>(from, to, rows, columns);
    case 2: return copy_elements<2>(from, to, rows, columns);
    case 8: return copy_elements<8>(from, to, rows, columns);
    case 16: return copy_elements<16>(from, to, rows, columns);
    default: break;
  }
  if (from.row_stride == 4 && to.column_stride == 4 && from.column_stride > 4 && to.row_stride > 4) {
    return transpose_32(from.data, from.column_stride / 4, to.data, to.row_stride / 4, columns, rows);
  }
  copy_elements<4>(from, to, rows, columns);
}

}  // namespace ranvier::cpu
