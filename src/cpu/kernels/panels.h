#pragma once

#include <algorithm>

#include "base/extents.h"
#include "cpu/kernels/tile.h"

namespace ranvier::cpu {

// A matrix in memory, with any strides.
struct MatrixView {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;

  MatrixView from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

// How the right operand of a product lies for the tile kernels: cut into panels of a few vectors' width, each of them
// row-major, with the last padded with zeros to whole vectors.
struct Panels {
  Panels() = default;
  Panels(int64_t depth, int64_t columns);

  int64_t columns_of(int64_t panel) const { return std::min(width, columns - panel * width); }
  int vectors_of(int64_t panel) const { return panel + 1 < count ? vectors : last_vectors; }
  int64_t width_of(int64_t panel) const { return vectors_of(panel) * tiles->lanes; }
  int64_t offset_of(int64_t panel) const { return panel * width * depth; }
  int64_t padded_columns() const { return (count - 1) * width + last_vectors * tiles->lanes; }
  // In floats, and a whole number of cache lines.
  int64_t size() const { return round_up(padded_columns() * depth, 16); }

  // Fills one panel of `packed`, from a matrix or from a convolution's weights [columns, depth / taps, taps].
  // The depth of the second is put in the order [taps, channels].
  void pack(int64_t panel, const MatrixView& matrix, float* packed) const;
  void pack_filters(int64_t panel, const float* filters, int64_t taps, float* packed) const;
  void pack_all(const MatrixView& matrix, float* packed) const;

  const Tiles* tiles = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t count = 0;
  int64_t width = 0;
  int vectors = 0;
  int last_vectors = 0;
};

}  // namespace ranvier::cpu
