// From shapes and strides to the loops that a kernel's arguments describe.
#pragma once

#include <algorithm>
#include <array>

#include "cuda/kernels/arguments.h"
#include "runtime/kernel.h"

namespace ranvier::cuda {

static_assert(kernels::kMostAxes == kMaxRank);

// A size of 0 gives a divisor of 1, since no thread will use it.
kernels::Divisor divisor_of(int64_t size);

// Loops over a shape, innermost first. Each has the strides of one of the shape's axes.
struct Nest {
  Extents sizes;
  Extents axes;
};

// As few loops as `stride(operand, axis)` allows.
template <class Stride>
Nest merge_axes(IntSpan shape, size_t operands, Stride stride) {
  Nest nest;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    bool continues = !nest.sizes.empty();
    for (size_t i = 0; i < operands && continues; ++i) {
      continues = stride(i, axis) == stride(i, nest.axes.back()) * nest.sizes.back();
    }
    if (continues) {
      nest.sizes.back() *= shape[axis];
    } else {
      nest.sizes.push_back(shape[axis]);
      nest.axes.push_back(axis);
    }
  }
  return nest;
}

template <int kOperands>
kernels::Space<kOperands> space_of(IntSpan shape, const std::array<IntSpan, kOperands>& strides) {
  const Nest nest = merge_axes(shape, kOperands, [&](size_t operand, int64_t axis) { return strides[operand][axis]; });
  kernels::Space<kOperands> space{std::ssize(nest.sizes)};
  for (int i = 0; i < space.rank; ++i) {
    space.axes[i].size = divisor_of(nest.sizes[i]);
    for (int operand = 0; operand < kOperands; ++operand)
      space.axes[i].strides[operand] = strides[operand][nest.axes[i]];
  }
  return space;
}

template <int kOperands>
void remove_axis(kernels::Space<kOperands>& space, int64_t axis) {
  std::copy(space.axes + axis + 1, space.axes + space.rank, space.axes + axis);
  --space.rank;
}

kernels::Lines lines_of(IntSpan shape, int64_t axis);

// The operand's strides on each axis of a shape of `rank`, to which it broadcasts.
Extents broadcast_strides_of(const runtime::Operand& operand, size_t rank);

// All but the last `count` axes.
inline IntSpan leading(IntSpan values, size_t count) { return values.first(values.size() - count); }

}  // namespace ranvier::cuda
