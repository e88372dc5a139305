#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "ranvier/dtype.h"

namespace ranvier {

inline constexpr int kMaxRank = 16;

using Ints = std::vector<int64_t>;
using IntSpan = std::span<const int64_t>;

// One integer for each axis, such as a concrete shape or its strides. It never touches the heap.
class Extents {
 public:
  Extents() = default;
  Extents(IntSpan values) {
    for (const int64_t value : values) push_back(value);
  }
  Extents(const Ints& values) : Extents(IntSpan(values)) {}
  Extents(std::initializer_list<int64_t> values) : Extents(IntSpan(values.begin(), values.size())) {}

  static Extents filled(size_t rank, int64_t value);

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* data() { return values_.data(); }
  const int64_t* data() const { return values_.data(); }
  int64_t* begin() { return data(); }
  int64_t* end() { return data() + size_; }
  const int64_t* begin() const { return data(); }
  const int64_t* end() const { return data() + size_; }
  int64_t& operator[](size_t axis) { return values_[axis]; }
  int64_t operator[](size_t axis) const { return values_[axis]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }

  void push_back(int64_t value) {
    if (size_ == kMaxRank) refuse_rank();
    values_[size_++] = value;
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }

  bool operator==(const Extents& other) const;

 private:
  [[noreturn]] static void refuse_rank();

  std::array<int64_t, kMaxRank> values_{};
  size_t size_ = 0;
};

// These throw where a size is negative or the result does not fit.
int64_t element_count(IntSpan shape);
int64_t byte_count(DType dtype, IntSpan shape);

// Row-major strides, in elements.
Extents dense_strides(IntSpan shape);

// "[2, 3]"
std::string to_string(IntSpan values);

constexpr int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }

}  // namespace ranvier
