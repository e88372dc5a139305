#include "cpu/kernels/panels.h"

#include "cpu/kernels/targets.h"
#include "cpu/kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/panels.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

void copy_padded(const float* from, int64_t from_stride, float* to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r, from += from_stride) {
    for (int64_t i = 0; i < columns; i += kLanes, to += kLanes) store(load_up_to(from + i, columns - i), to);
  }
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(copy_padded);

Panels::Panels(int64_t depth, int64_t columns) : tiles(&machine_tiles()), depth(depth), columns(columns) {
  // Panels of even width: 9 vectors are 3 + 3 + 3, since a tile of one vector is bound by its loads.
  const int64_t all_vectors = std::max<int64_t>(1, divide_up(columns, tiles->lanes));
  count = divide_up(all_vectors, tiles->most_vectors);
  vectors = static_cast<int>(divide_up(all_vectors, count));
  last_vectors = static_cast<int>(all_vectors - (count - 1) * vectors);
  width = vectors * tiles->lanes;
}

void Panels::pack(int64_t panel, const MatrixView& matrix, float* packed) const {
  const float* from = matrix.from(0, panel * width).data;
  float* to = packed + offset_of(panel);
  const int64_t used = columns_of(panel);
  const int64_t stride = width_of(panel);
  if (matrix.column_stride == 1) return HWY_DYNAMIC_DISPATCH(copy_padded)(from, matrix.row_stride, to, depth, used);
  if (used < stride) std::fill_n(to, depth * stride, 0.0f);
  if (matrix.row_stride == 1) return transpose_32(from, matrix.column_stride, to, stride, used, depth);
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t j = 0; j < used; ++j) to[k * stride + j] = from[k * matrix.row_stride + j * matrix.column_stride];
  }
}

void Panels::pack_filters(int64_t panel, const float* filters, int64_t taps, float* packed) const {
  if (taps <= 1) return pack(panel, {filters, 1, depth}, packed);
  const float* from = filters + panel * width * depth;
  float* to = packed + offset_of(panel);
  const int64_t used = columns_of(panel);
  const int64_t stride = width_of(panel);
  const int64_t channels = depth / taps;
  if (used < stride) std::fill_n(to, depth * stride, 0.0f);
  for (int64_t c = 0; c < channels; ++c) {
    transpose_32(from + c * taps, depth, to + c * stride, channels * stride, used, taps);
  }
}

void Panels::pack_all(const MatrixView& matrix, float* packed) const {
  for (int64_t panel = 0; panel < count; ++panel) pack(panel, matrix, packed);
}

}  // namespace ranvier::cpu
#endif
