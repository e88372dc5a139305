#include "cpu/kernels/reduce.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/reduce.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

// Independent chains of operations, to hide their latency.
constexpr int kChains = 4;
// A chain is folded into the total after this many steps, so that the rounding error of a long sum stays small.
constexpr int64_t kPiece = 128;

template <Fold kFold>
HWY_INLINE Vec identity() {
  return splat(kFold == Fold::Sum ? 0 : kFold == Fold::Min ? kInfinity : -kInfinity);
}

template <Fold kFold>
HWY_INLINE Vec step(Vec a, Vec b) {
  return kFold == Fold::Sum ? a + b : kFold == Fold::Min ? minimum(a, b) : maximum(a, b);
}

template <Fold kFold>
HWY_INLINE float fold_lanes(Vec lanes) {
  if (kFold == Fold::Sum) return sum_of(lanes);
  if (!hn::AllFalse(kFloats, hn::IsNaN(lanes))) return std::numeric_limits<float>::quiet_NaN();
  return hn::GetLane(kFold == Fold::Min ? hn::MinOfLanes(kFloats, lanes) : hn::MaxOfLanes(kFloats, lanes));
}

template <Fold kFold>
HWY_INLINE float fold_row(const float* x, int64_t length) {
  constexpr int64_t kBlock = kChains * kLanes;
  Vec total = identity<kFold>();
  int64_t i = 0;
  while (i + kBlock <= length) {
    Vec chains[kChains] = {identity<kFold>(), identity<kFold>(), identity<kFold>(), identity<kFold>()};
    for (const int64_t end = std::min(length, i + kPiece * kBlock); i + kBlock <= end; i += kBlock) {
      RANVIER_UNROLL
      for (int c = 0; c < kChains; ++c) chains[c] = step<kFold>(chains[c], load(x + i + c * kLanes));
    }
    total = step<kFold>(total, step<kFold>(step<kFold>(chains[0], chains[1]), step<kFold>(chains[2], chains[3])));
  }
  for (; i + kLanes <= length; i += kLanes) total = step<kFold>(total, load(x + i));
  if (i < length) {
    total = step<kFold>(
        total, hn::IfThenElse(hn::FirstN(kFloats, length - i), load_first(x + i, length - i), identity<kFold>()));
  }
  return fold_lanes<kFold>(total);
}

template <Fold kFold>
void rows_of(const float* x, float* y, int64_t rows, int64_t length, float divisor) {
  for (int64_t r = 0; r < rows; ++r) y[r] = fold_row<kFold>(x + r * length, length) / divisor;
}

// Folds a piece of rows into `kVectors` vectors of y, of which the last has `lanes` lanes.
template <Fold kFold, int kVectors>
HWY_INLINE void fold_strip(const float* x, float* y, int64_t rows, int64_t stride, int64_t lanes, bool is_first,
                           Vec divisor) {
  Vec chains[kVectors];
  RANVIER_UNROLL
  for (Vec& chain : chains) chain = identity<kFold>();
  for (int64_t r = 0; r < rows; ++r, x += stride) {
    RANVIER_UNROLL
    for (int v = 0; v < kVectors; ++v) chains[v] = step<kFold>(chains[v], load_up_to(x + v * kLanes, lanes));
  }
  RANVIER_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Vec total = is_first ? chains[v] : step<kFold>(load_up_to(y + v * kLanes, lanes), chains[v]);
    store_up_to(total / divisor, y + v * kLanes, lanes);
  }
}

template <Fold kFold>
void columns_of(const float* x, float* y, int64_t length, int64_t stride, int64_t columns, float divisor) {
  for (int64_t first = 0; first < length; first += kPiece) {
    const int64_t rows = std::min(kPiece, length - first);
    const float* piece = x + first * stride;
    const Vec by = splat(first + rows == length ? divisor : 1);
    int64_t c = 0;
    for (; c + kChains * kLanes <= columns; c += kChains * kLanes) {
      fold_strip<kFold, kChains>(piece + c, y + c, rows, stride, kLanes, first == 0, by);
    }
    for (; c < columns; c += kLanes) fold_strip<kFold, 1>(piece + c, y + c, rows, stride, columns - c, first == 0, by);
  }
}

void along_rows(Fold fold, const float* x, float* y, int64_t rows, int64_t length, float divisor) {
  const auto kernel = fold == Fold::Sum   ? rows_of<Fold::Sum>
                      : fold == Fold::Min ? rows_of<Fold::Min>
                                          : rows_of<Fold::Max>;
  kernel(x, y, rows, length, divisor);
}

void down_columns(Fold fold, const float* x, float* y, int64_t length, int64_t stride, int64_t columns, float divisor) {
  const auto kernel = fold == Fold::Sum   ? columns_of<Fold::Sum>
                      : fold == Fold::Min ? columns_of<Fold::Min>
                                          : columns_of<Fold::Max>;
  kernel(x, y, length, stride, columns, divisor);
}

void extremes(Fold fold, const float* x, int64_t* positions, int64_t rows, int64_t length) {
  for (int64_t r = 0; r < rows; ++r, x += length) {
    const Vec extreme = splat(fold == Fold::Min ? fold_row<Fold::Min>(x, length) : fold_row<Fold::Max>(x, length));
    positions[r] = 0;
    for (int64_t i = 0; i < length; i += kLanes) {
      const Vec values = load_up_to(x + i, length - i);
      const intptr_t lane = hn::FindFirstTrue(kFloats, hn::Or(values == extreme, hn::IsNaN(values)));
      if (lane < 0) continue;
      positions[r] = i + lane;
      break;
    }
  }
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(along_rows);
HWY_EXPORT(down_columns);
HWY_EXPORT(extremes);

void fold_rows(Fold fold, const float* x, float* y, int64_t rows, int64_t length, float divisor) {
  HWY_DYNAMIC_DISPATCH(along_rows)(fold, x, y, rows, length, divisor);
}

void fold_columns(Fold fold, const float* x, float* y, int64_t length, int64_t stride, int64_t columns, float divisor) {
  HWY_DYNAMIC_DISPATCH(down_columns)(fold, x, y, length, stride, columns, divisor);
}

void find_extremes(Fold fold, const float* x, int64_t* positions, int64_t rows, int64_t length) {
  HWY_DYNAMIC_DISPATCH(extremes)(fold, x, positions, rows, length);
}

}  // namespace ranvier::cpu
#endif
