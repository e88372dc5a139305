#include "cpu/kernels/winograd.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/winograd.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

// The one-dimensional transforms. Polynomials are evaluated at 0, at pairs of opposite points, and at infinity.
template <int kSide>
struct Rule;

// The pair is 1 and -1.
template <>
struct Rule<2> {
  static HWY_INLINE void filter(const Vec* g, Vec* u) {
    u[0] = hn::Neg(g[0]);
    u[1] = (g[0] + g[2] + g[1]) * splat(0.5f);
    u[2] = (g[0] + g[2] - g[1]) * splat(0.5f);
    u[3] = g[2];
  }

  static HWY_INLINE void input(const Vec* d, Vec* v) {
    v[0] = d[2] - d[0];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  static HWY_INLINE void output(const Vec* m, Vec* y) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

// Pairs that are nearly reciprocal keep the powers near 1, and so round less than the textbook's 1 and 2.
template <>
struct Rule<4> {
  static constexpr float kP = 0.625f;
  static constexpr float kQ = 1.5f;
  static constexpr float kP2 = kP * kP;
  static constexpr float kQ2 = kQ * kQ;

  static HWY_INLINE void filter_pair(const Vec* g, float point, float other_squared, Vec* u) {
    const Vec factor = splat(1 / (2 * point * point * (point * point - other_squared)));
    const Vec even = hn::MulAdd(splat(point * point), g[2], g[0]);
    u[0] = hn::MulAdd(splat(point), g[1], even) * factor;
    u[1] = hn::NegMulAdd(splat(point), g[1], even) * factor;
  }

  static HWY_INLINE void filter(const Vec* g, Vec* u) {
    u[0] = g[0] * splat(1 / (kP2 * kQ2));
    filter_pair(g, kP, kQ2, u + 1);
    filter_pair(g, kQ, kP2, u + 3);
    u[5] = g[2];
  }

  static HWY_INLINE void input_pair(const Vec* d, float point, float other_squared, Vec* v) {
    const Vec even = hn::NegMulAdd(splat(other_squared), d[2], d[4]);
    const Vec odd = hn::NegMulAdd(splat(other_squared), d[1], d[3]);
    v[0] = hn::MulAdd(splat(point), odd, even);
    v[1] = hn::NegMulAdd(splat(point), odd, even);
  }

  static HWY_INLINE void input(const Vec* d, Vec* v) {
    v[0] = hn::MulAdd(splat(kP2 * kQ2), d[0], hn::NegMulAdd(splat(kP2 + kQ2), d[2], d[4]));
    input_pair(d, kP, kQ2, v + 1);
    input_pair(d, kQ, kP2, v + 3);
    v[5] = hn::MulAdd(splat(kP2 * kQ2), d[1], hn::NegMulAdd(splat(kP2 + kQ2), d[3], d[5]));
  }

  static HWY_INLINE void output(const Vec* m, Vec* y) {
    const Vec even_p = m[1] + m[2];
    const Vec odd_p = m[1] - m[2];
    const Vec even_q = m[3] + m[4];
    const Vec odd_q = m[3] - m[4];
    y[0] = m[0] + even_p + even_q;
    y[1] = hn::MulAdd(splat(kP), odd_p, splat(kQ) * odd_q);
    y[2] = hn::MulAdd(splat(kP2), even_p, splat(kQ2) * even_q);
    y[3] = hn::MulAdd(splat(kP2 * kP), odd_p, hn::MulAdd(splat(kQ2 * kQ), odd_q, m[5]));
  }
};

// Applies a rule down the columns of a square whose rows have had it already.
template <int kFrom, int kTo, void (*kRule)(const Vec*, Vec*)>
HWY_INLINE void store_columns(const Vec (&rows)[kFrom][kTo], float* points, int64_t point_stride) {
  RANVIER_UNROLL
  for (int j = 0; j < kTo; ++j) {
    Vec column[kFrom];
    Vec result[kTo];
    RANVIER_UNROLL
    for (int i = 0; i < kFrom; ++i) column[i] = rows[i][j];
    kRule(column, result);
    RANVIER_UNROLL
    for (int i = 0; i < kTo; ++i, points += point_stride) store(result[i], points);
  }
}

// Points are numbered column by column.
template <int kSide>
void transform_filters(const float* taps, float* points, int64_t count) {
  for (int64_t at = 0; at < count; at += kLanes) {
    Vec rows[3][kSide + 2];
    for (int i = 0; i < 3; ++i) {
      const float* row = taps + 3 * i * count + at;
      const Vec g[] = {load(row), load(row + count), load(row + 2 * count)};
      Rule<kSide>::filter(g, rows[i]);
    }
    store_columns<3, kSide + 2, Rule<kSide>::filter>(rows, points + at, count);
  }
}

HWY_INLINE uint32_t bits_of(Interval interval) { return (1U << interval.end) - (1U << interval.begin); }

template <int kSide>
void transform_inputs(const float* x, const PixelPatch& patch, int64_t channels, float* points, int64_t point_stride) {
  constexpr int kSize = kSide + 2;
  const uint32_t rows_inside = bits_of(patch.rows);
  const uint32_t columns_inside = bits_of(patch.columns);
  const int64_t row_stride = patch.row_stride;
  const int64_t column_stride = patch.column_stride;
  x += patch.offset;
  for (int64_t c = 0; c < channels; c += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, channels - c);
    Vec rows[kSize][kSize];
    for (int i = 0; i < kSize; ++i) {
      const uint32_t inside = (rows_inside >> i & 1) != 0 ? columns_inside : 0;
      const float* row = x + i * row_stride + c;
      Vec d[kSize];
      RANVIER_UNROLL
      for (int j = 0; j < kSize; ++j) {
        d[j] = HWY_LIKELY(inside >> j & 1) ? load_first(row + j * column_stride, lanes) : zero();
      }
      Rule<kSide>::input(d, rows[i]);
    }
    store_columns<kSize, kSize, Rule<kSide>::input>(rows, points + c, point_stride);
  }
}

template <int kSide>
void transform_outputs(const float* points, int64_t point_stride, int64_t channels, const Finish& finish,
                       const float* addend, const PixelPatch& addend_patch, float* y, const PixelPatch& patch) {
  constexpr int kSize = kSide + 2;
  const Vec low = splat(finish.low);
  const Vec high = splat(finish.high);
  const int64_t width = patch.columns.end;
  const int64_t column_stride = patch.column_stride;
  for (int64_t c = 0; c < channels; c += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, channels - c);
    Vec rows[kSide][kSize];
    const float* point = points + c;
    RANVIER_UNROLL
    for (int j = 0; j < kSize; ++j) {
      Vec m[kSize];
      Vec column[kSide];
      RANVIER_UNROLL
      for (int i = 0; i < kSize; ++i, point += point_stride) m[i] = load(point);
      Rule<kSide>::output(m, column);
      RANVIER_UNROLL
      for (int i = 0; i < kSide; ++i) rows[i][j] = column[i];
    }
    const Vec bias = finish.bias ? load(finish.bias_at(c)) : zero();
    for (int64_t i = 0; i < patch.rows.end; ++i) {
      Vec sums[kSide];
      Rule<kSide>::output(rows[i], sums);
      float* to = y + patch.offset + i * patch.row_stride + c;
      const int64_t addend_row = addend_patch.offset + i * addend_patch.row_stride + c;
      RANVIER_UNROLL
      for (int j = 0; j < kSide; ++j) {
        if (j >= width) break;
        Vec sum = sums[j] + bias;
        if (addend) sum += load_first(addend + addend_row + j * addend_patch.column_stride, lanes);
        store_first(at_most(at_least(sum, low), high), to + j * column_stride, lanes);
      }
    }
  }
  if (!finish.activation) return;
  int64_t offsets[kSide * kSide];
  for (int64_t i = 0; i < patch.rows.end; ++i) {
    for (int64_t j = 0; j < width; ++j) offsets[i * width + j] = i * patch.row_stride + j * column_stride;
  }
  finish.activation(y + patch.offset, offsets, patch.rows.end * width, channels);
}

WinogradTransforms transforms_of(int side) {
  if (side == 2) return {2, transform_filters<2>, transform_inputs<2>, transform_outputs<2>};
  return {4, transform_filters<4>, transform_inputs<4>, transform_outputs<4>};
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(transforms_of);

WinogradTransforms winograd_transforms(int side) { return HWY_DYNAMIC_DISPATCH(transforms_of)(side); }

}  // namespace ranvier::cpu
#endif
