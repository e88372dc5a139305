#include "cpu/kernels/normalize.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/normalize.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/math_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

// A NaN may be lost here, but it then spoils the sum of the exponentials.
HWY_INLINE Vec largest_lane(Vec lanes) { return hn::MaxOfLanes(kFloats, lanes); }

HWY_INLINE Vec or_lowest(Vec value, int64_t lanes) {
  return hn::IfThenElse(hn::FirstN(kFloats, lanes), value, splat(-kInfinity));
}

// A sum of weights that keeps the peaks, which weigh 1, from rounding away the small ones that decide its logarithm.
struct LogSum {
  Vec peaks;
  Vec rest;

  HWY_INLINE void add(Vec weight) {
    peaks += hn::IfThenElseZero(weight == splat(1), weight);
    rest += hn::IfThenZeroElse(weight == splat(1), weight);
  }
  HWY_INLINE Vec logarithm() const { return log1p(peaks - splat(1) + rest); }
};

void softmax_row(const float* x, float* y, int64_t length, bool logarithm) {
  // The last vector, which may be partial, stays in a register.
  const int64_t body = (length - 1) / kLanes * kLanes;
  const Vec last = or_lowest(load_first(x + body, length - body), length - body);
  Vec top = last;
  for (int64_t i = 0; i < body; i += kLanes) top = hn::Max(top, load(x + i));
  top = largest_lane(top);
  const Vec last_weight = decay(last - top);
  if (logarithm) {
    LogSum sum{zero(), zero()};
    sum.add(last_weight);
    for (int64_t i = 0; i < body; i += kLanes) sum.add(decay(load(x + i) - top));
    const Vec shift = LogSum{hn::SumOfLanes(kFloats, sum.peaks), hn::SumOfLanes(kFloats, sum.rest)}.logarithm();
    for (int64_t i = 0; i < body; i += kLanes) store(load(x + i) - top - shift, y + i);
    store_first(last - top - shift, y + body, length - body);
    return;
  }
  Vec sum = last_weight;
  for (int64_t i = 0; i < body; i += kLanes) {
    const Vec weight = decay(load(x + i) - top);
    sum += weight;
    store(weight, y + i);
  }
  const Vec factor = splat(1) / hn::SumOfLanes(kFloats, sum);
  for (int64_t i = 0; i < body; i += kLanes) store(load(y + i) * factor, y + i);
  store_first(last_weight * factor, y + body, length - body);
}

void softmax_along(const float* x, float* y, int64_t rows, int64_t length, bool logarithm) {
  for (int64_t r = 0; r < rows; ++r) softmax_row(x + r * length, y + r * length, length, logarithm);
}

void softmax_down(const float* x, float* y, int64_t length, int64_t stride, int64_t columns, bool logarithm) {
  for (int64_t column = 0; column < columns; column += kLanes, x += kLanes, y += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, columns - column);
    Vec top = splat(-kInfinity);
    for (int64_t i = 0; i < length; ++i) top = hn::Max(top, load_up_to(x + i * stride, lanes));
    LogSum sum{zero(), zero()};
    for (int64_t i = 0; i < length; ++i) {
      const Vec shifted = load_up_to(x + i * stride, lanes) - top;
      const Vec weight = decay(shifted);
      sum.add(weight);
      store_up_to(logarithm ? shifted : weight, y + i * stride, lanes);
    }
    const Vec factor = logarithm ? splat(1) : splat(1) / (sum.peaks + sum.rest);
    const Vec shift = logarithm ? sum.logarithm() : zero();
    for (int64_t i = 0; i < length; ++i) {
      store_up_to(hn::MulSub(load_up_to(y + i * stride, lanes), factor, shift), y + i * stride, lanes);
    }
  }
}

// Scales and masks a row, fills its last vector with -infinity, and gives its largest score.
HWY_INLINE Vec mask_scores(const Scores& scores, int64_t r, int64_t body) {
  float* row = scores.data + r * scores.stride;
  const float* mask = scores.mask ? scores.mask + r * scores.mask_row_stride : nullptr;
  const bool dense = mask && scores.mask_is_dense;
  const Vec uniform = mask ? splat(*mask) : zero();
  const Vec scale = splat(scores.scale);
  const int64_t lanes = scores.length - body;
  Vec top = hn::MulAdd(load_first(row + body, lanes), scale, dense ? load_first(mask + body, lanes) : uniform);
  top = or_lowest(top, lanes);
  store(top, row + body);
  for (int64_t i = 0; i < body; i += kLanes) {
    const Vec score = hn::MulAdd(load(row + i), scale, dense ? load(mask + i) : uniform);
    store(score, row + i);
    top = hn::Max(top, score);
  }
  return largest_lane(top);
}

// Each stage ends in a long chain of shuffles, so it is done for several rows before the next begins.
void weigh(const Scores& scores) {
  constexpr int64_t kBatch = 8;
  const int64_t body = (scores.length - 1) / kLanes * kLanes;
  for (int64_t first = 0; first < scores.rows; first += kBatch) {
    const int64_t rows = std::min(kBatch, scores.rows - first);
    Vec statistics[kBatch];
    for (int64_t r = 0; r < rows; ++r) statistics[r] = mask_scores(scores, first + r, body);
    for (int64_t r = 0; r < rows; ++r) {
      float* row = scores.data + (first + r) * scores.stride;
      const Vec top = statistics[r];
      Vec sum = zero();
      for (int64_t i = 0; i <= body; i += kLanes) {
        const Vec weight = decay(load(row + i) - top);
        store(weight, row + i);
        sum += weight;
      }
      statistics[r] = splat(1) / hn::SumOfLanes(kFloats, sum);
    }
    for (int64_t r = 0; r < rows; ++r) {
      float* row = scores.data + (first + r) * scores.stride;
      const Vec factor = statistics[r];
      // It is NaN, or infinite on a target whose largest lane is never below the lowest finite number.
      const bool void_row = scores.zero_nan_rows && hn::AllFalse(kFloats, factor < splat(kInfinity));
      for (int64_t i = 0; i <= body; i += kLanes) store(void_row ? zero() : load(row + i) * factor, row + i);
    }
  }
}

// The mean of x - center, or of its square.
template <bool kSquare>
HWY_INLINE Vec mean_about(const float* x, int64_t width, Vec center) {
  constexpr int kCopies = 4;  // of the sum, to hide the latency
  Vec sums[kCopies] = {zero(), zero(), zero(), zero()};
  int64_t i = 0;
  for (; i + kCopies * kLanes <= width; i += kCopies * kLanes) {
    RANVIER_UNROLL
    for (int copy = 0; copy < kCopies; ++copy) {
      const Vec offset = load(x + i + copy * kLanes) - center;
      sums[copy] = kSquare ? hn::MulAdd(offset, offset, sums[copy]) : sums[copy] + offset;
    }
  }
  for (; i < width; i += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, width - i);
    const Vec offset = hn::IfThenElseZero(hn::FirstN(kFloats, lanes), load_first(x + i, lanes) - center);
    sums[0] = kSquare ? hn::MulAdd(offset, offset, sums[0]) : sums[0] + offset;
  }
  return hn::SumOfLanes(kFloats, (sums[0] + sums[1]) + (sums[2] + sums[3])) / splat(static_cast<float>(width));
}

// Summed in pieces, so that the rounding error does not grow with the width of, say, a whole image.
template <bool kSquare>
HWY_INLINE Vec long_mean_about(const float* x, int64_t width, Vec center) {
  constexpr int64_t kPiece = 256 * kLanes;
  if (width <= kPiece) return mean_about<kSquare>(x, width, center);
  double sum = 0;
  for (int64_t i = 0; i < width; i += kPiece) {
    const int64_t count = std::min(kPiece, width - i);
    sum += static_cast<double>(hn::GetLane(mean_about<kSquare>(x + i, count, center))) * count;
  }
  return splat(static_cast<float>(sum / width));
}

void normalize(const Normalization& how, const float* x, float* y, int64_t rows) {
  const int64_t width = how.width;
  const float* gain = how.gain;
  const float* bias = how.bias;
  for (int64_t r = 0; r < rows; ++r, x += width, y += width) {
    const Vec mean = how.center ? long_mean_about<false>(x, width, zero()) : zero();
    const Vec factor = splat(1) / hn::Sqrt(long_mean_about<true>(x, width, mean) + splat(how.epsilon));
    for (int64_t i = 0; i < width; i += kLanes) {
      Vec value = (load_up_to(x + i, width - i) - mean) * factor;
      if (gain) value = hn::MulAdd(value, load_up_to(gain + i, width - i), load_up_to(bias + i, width - i));
      store_up_to(value, y + i, width - i);
    }
  }
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(softmax_along);
HWY_EXPORT(softmax_down);
HWY_EXPORT(weigh);
HWY_EXPORT(normalize);

void softmax_rows(const float* x, float* y, int64_t rows, int64_t length, bool log) {
  HWY_DYNAMIC_DISPATCH(softmax_along)(x, y, rows, length, log);
}

void softmax_columns(const float* x, float* y, int64_t length, int64_t stride, int64_t columns, bool log) {
  HWY_DYNAMIC_DISPATCH(softmax_down)(x, y, length, stride, columns, log);
}

void weigh_scores(const Scores& scores) {
  if (scores.length > 0) HWY_DYNAMIC_DISPATCH(weigh)(scores);
}

void normalize_rows(const Normalization& how, const float* x, float* y, int64_t rows) {
  HWY_DYNAMIC_DISPATCH(normalize)(how, x, y, rows);
}

}  // namespace ranvier::cpu
#endif
