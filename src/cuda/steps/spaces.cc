#include "cuda/steps/spaces.h"

#include <bit>

namespace ranvier::cuda {

kernels::Divisor divisor_of(int64_t size) {
  const auto value = static_cast<uint64_t>(std::max<int64_t>(size, 1));
  if (value > INT32_MAX) return {size, 0, 31};
  const auto shift = static_cast<unsigned>(std::bit_width(value - 1));
  const uint64_t multiplier = (((uint64_t{1} << shift) - value) << 32) / value + 1;
  return {static_cast<int64_t>(value), static_cast<unsigned>(multiplier), shift};
}

kernels::Lines lines_of(IntSpan shape, int64_t axis) {
  const int64_t step = element_count(shape.subspan(axis + 1));
  return {element_count(shape.first(axis)) * step, shape[axis], divisor_of(step)};
}

Extents broadcast_strides_of(const runtime::Operand& operand, size_t rank) {
  Extents strides = Extents::filled(rank - operand.rank(), 0);
  for (const int64_t stride : operand.strides) strides.push_back(stride);
  return strides;
}

}  // namespace ranvier::cuda
