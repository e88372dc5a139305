#include "base/extents.h"

#include <algorithm>

#include "base/error.h"

namespace ranvier {
namespace {

// Leaves room to multiply by any element size and to round up without another check.
constexpr int64_t kMaxElements = int64_t{1} << 56;

}  // namespace

Extents Extents::filled(size_t rank, int64_t value) {
  Extents result;
  while (result.size() < rank) result.push_back(value);
  return result;
}

bool Extents::operator==(const Extents& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

void Extents::refuse_rank() { fail("a tensor has more than {} axes, which is the limit", kMaxRank); }

int64_t element_count(IntSpan shape) {
  // Axes of size 0 are left out of the product, so that the strides of an empty tensor cannot overflow either.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail<ShapeError>("the shape {} has a negative size", to_string(shape));
    empty |= size == 0;
    if (size > 0 && (__builtin_mul_overflow(count, size, &count) || count > kMaxElements)) {
      fail<ShapeError>("a tensor of shape {} is too large", to_string(shape));
    }
  }
  return empty ? 0 : count;
}

int64_t byte_count(DType dtype, IntSpan shape) { return element_count(shape) * static_cast<int64_t>(size_of(dtype)); }

Extents dense_strides(IntSpan shape) {
  Extents strides = Extents::filled(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::string to_string(IntSpan values) {
  std::string text = "[";
  for (size_t i = 0; i < values.size(); ++i) text += (i ? ", " : "") + std::to_string(values[i]);
  return text + "]";
}

}  // namespace ranvier
