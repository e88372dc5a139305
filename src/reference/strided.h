// Walking and moving the elements of strided tensors, whatever their type. Nothing here touches the heap.
#pragma once

#include <array>
#include <cstring>

#include "base/extents.h"

namespace ranvier::reference {

// Calls `visit` with a value of some type that has this size, which is that of a DType.
template <class Visit>
auto with_element_size(size_t size, Visit visit) {
  switch (size) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    case 8: return visit(uint64_t{});
    default: return visit(std::array<uint64_t, 2>{});
  }
}

// These two take elements of any type that has the size of T, at any alignment.
template <class T>
T load_element(const void* elements, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(elements) + index * int64_t{sizeof(T)}, sizeof(T));
  return value;
}
template <class T>
void store_element(void* elements, int64_t index, T value) {
  std::memcpy(static_cast<std::byte*>(elements) + index * int64_t{sizeof(T)}, &value, sizeof(T));
}

// The positions of a shape in N tensors at once, as rows that are as long as the strides allow.
template <size_t N>
class Rows {
 public:
  using Offsets = std::array<int64_t, N>;

  Rows() = default;
  template <class... Strides>
  explicit Rows(IntSpan shape, const Strides&... strides) {
    for (size_t axis = 0; axis < shape.size(); ++axis) add_axis(shape[axis], {strides[axis]...});
  }

  // Adds an axis inside those so far.
  void add_axis(int64_t size, const Offsets& strides) {
    empty_ |= size == 0;
    if (size <= 1) return;
    bool merges = true;
    for (size_t i = 0; i < N; ++i) merges &= step_[i] == strides[i] * size;
    if (!merges && length_ > 1) {
      sizes_[rank_] = length_;
      strides_[rank_++] = step_;
      length_ = 1;
    }
    length_ *= size;
    step_ = strides;
  }

  int64_t length() const { return length_; }
  int64_t step(size_t tensor) const { return step_[tensor]; }

  // Calls `visit` with the offsets at which each row starts, in row-major order.
  template <class Visit>
  void for_each(Visit visit) const {
    if (empty_) return;
    Offsets offsets{};
    int64_t position[kMaxRank];
    for (int axis = 0; axis < rank_; ++axis) position[axis] = 0;
    for (;;) {
      visit(static_cast<const Offsets&>(offsets));
      int axis = rank_ - 1;
      for (; axis >= 0 && ++position[axis] == sizes_[axis]; --axis) {
        position[axis] = 0;
        for (size_t i = 0; i < N; ++i) offsets[i] -= strides_[axis][i] * (sizes_[axis] - 1);
      }
      if (axis < 0) return;
      for (size_t i = 0; i < N; ++i) offsets[i] += strides_[axis][i];
    }
  }

  // The same for each element.
  template <class Visit>
  void for_each_element(Visit visit) const {
    for_each([&](Offsets offsets) {
      for (int64_t left = length_; left > 0; --left) {
        visit(static_cast<const Offsets&>(offsets));
        for (size_t i = 0; i < N; ++i) offsets[i] += step_[i];
      }
    });
  }

 private:
  int64_t length_ = 1;
  Offsets step_{};
  bool empty_ = false;
  int rank_ = 0;  // of the axes outside the rows, for which the arrays below are set
  int64_t sizes_[kMaxRank];
  Offsets strides_[kMaxRank];
};

// A shape seen as [outer, size, inner] around one axis.
struct AxisSplit {
  AxisSplit(IntSpan shape, int64_t axis) : size(shape[axis]) {
    for (int64_t i = 0; i < axis; ++i) outer *= shape[i];
    for (size_t i = axis + 1; i < shape.size(); ++i) inner *= shape[i];
  }

  // Calls `visit` with the outer and the inner position of each line along the axis.
  template <class Visit>
  void for_each_line(Visit visit) const {
    for (int64_t o = 0; o < outer && inner > 0; ++o) {
      for (int64_t i = 0; i < inner; ++i) visit(o, i);
    }
  }

  int64_t outer = 1;
  int64_t size;
  int64_t inner = 1;
};

// The number of elements in a shape that is known to be valid.
inline int64_t count_of(IntSpan shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

// The strides with which a dense tensor of `shape` is read where it is broadcast to `rank` axes.
Extents broadcast_strides(IntSpan shape, size_t rank);

// Steps `position` through `shape` in row-major order. After the last it goes back to the first and gives false.
bool advance(Extents& position, IntSpan shape);

// Strides count elements.
void copy_strided(std::byte* to, IntSpan to_strides, const std::byte* from, IntSpan from_strides, IntSpan shape,
                  size_t element_size);
void fill_elements(std::byte* to, const std::byte* element, size_t element_size, int64_t count);

// As memcpy, but quick for a single element, and safe for none.
inline void copy_bytes(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else if (bytes == 16) {
    std::memcpy(to, from, 16);
  } else if (bytes > 0) {
    std::memcpy(to, from, bytes);
  }
}

}  // namespace ranvier::reference
