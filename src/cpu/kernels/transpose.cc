#include "cpu/kernels/transpose.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/transpose.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// Four elements from each of every fourth row.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag tag, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(tag) == 4) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_quads(half, from + hn::MaxLanes(half) * stride, stride),
                       load_quads(half, from, stride));
  }
}

// A vector's worth of rows by four columns. The loads do the part of the shuffle that would cross 128-bit blocks.
template <class Tag>
HWY_INLINE void transpose_block(Tag tag, const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  hn::Vec<Tag> rows[4];
  RANVIER_UNROLL
  for (int i = 0; i < 4; ++i) rows[i] = load_quads(tag, from + i * from_stride, from_stride);
  const auto low_even = hn::InterleaveLower(tag, rows[0], rows[2]);
  const auto low_odd = hn::InterleaveLower(tag, rows[1], rows[3]);
  const auto high_even = hn::InterleaveUpper(tag, rows[0], rows[2]);
  const auto high_odd = hn::InterleaveUpper(tag, rows[1], rows[3]);
  hn::StoreU(hn::InterleaveLower(tag, low_even, low_odd), tag, to);
  hn::StoreU(hn::InterleaveUpper(tag, low_even, low_odd), tag, to + to_stride);
  hn::StoreU(hn::InterleaveLower(tag, high_even, high_odd), tag, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(tag, high_even, high_odd), tag, to + 3 * to_stride);
}

// For at least four rows and four columns. The last block on each side overlaps the one before it.
template <class Tag>
void transpose_blocks(Tag tag, const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
                      int64_t columns) {
  constexpr int64_t kHeight = hn::MaxLanes(tag);
  if constexpr (kHeight > 4) {
    if (rows < kHeight) return transpose_blocks(hn::Half<Tag>(), from, from_stride, to, to_stride, rows, columns);
  }
  // The rows being written stay within the first-level TLB.
  constexpr int64_t kBand = 32;
  for (int64_t band = 0; band < columns; band += kBand) {
    for (int64_t row = 0; row < rows; row += kHeight) {
      const int64_t r = std::min(row, rows - kHeight);
      for (int64_t column = band; column < std::min(band + kBand, columns); column += 4) {
        const int64_t c = std::min(column, columns - 4);
        transpose_block(tag, from + r * from_stride + c, from_stride, to + c * to_stride + r, to_stride);
      }
    }
  }
}

#endif

void transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows, int64_t columns) {
#if HWY_TARGET != HWY_SCALAR
  if (rows >= 4 && columns >= 4) return transpose_blocks(kFloats, from, from_stride, to, to_stride, rows, columns);
  if (rows == 3 && to_stride == 3 && columns >= kLanes) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const int64_t c = std::min(column, columns - kLanes);
      hn::StoreInterleaved3(load(from + c), load(from + from_stride + c), load(from + 2 * from_stride + c), kFloats,
                            to + 3 * c);
    }
    return;
  }
  if (columns == 3 && from_stride == 3 && rows >= kLanes) {
    for (int64_t row = 0; row < rows; row += kLanes) {
      const int64_t r = std::min(row, rows - kLanes);
      Vec planes[3];
      hn::LoadInterleaved3(kFloats, from + 3 * r, planes[0], planes[1], planes[2]);
      for (int c = 0; c < 3; ++c) store(planes[c], to + c * to_stride + r);
    }
    return;
  }
#endif
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) std::memcpy(to + c * to_stride + r, from + r * from_stride + c, 4);
  }
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(transpose);

void transpose_32(const void* from, int64_t from_stride, void* to, int64_t to_stride, int64_t rows, int64_t columns) {
  const auto kernel = HWY_DYNAMIC_DISPATCH(transpose);
  kernel(static_cast<const float*>(from), from_stride, static_cast<float*>(to), to_stride, rows, columns);
}

}  // namespace ranvier::cpu
#endif
