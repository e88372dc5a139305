// Softmax and normalisation, which read a line once and then go over it three times, in float32 or wider.
#pragma once

#include "access.cuh"
#include "block.cuh"

namespace ranvier::cuda::kernels {

// A thread's share of a line. What its registers do not hold is read again each time.
template <class T>
class LineShare {
 public:
  static constexpr int kWidth = kWidthOf<T>;
  using W = Wide<T>;
  using Values = Pack<T, kWidth>;

  DEVICE explicit LineShare(const RowArguments& a)
      : lanes_(1 << a.lane_bits), first_((threadIdx.x & (lanes_ - 1)) * kWidth), step_(a.lines.step.value) {
    const i64 line = thread_index() >> a.lane_bits;
    length_ = line < a.lines.count ? a.lines.length : 0;  // a thread without a line still meets the others
    const i64 start = length_ > 0 ? start_of(a.lines, line, length_) : 0;
    x_ = resolve<const T>(a.x) + start;
    result_ = resolve<T>(a.result) + start;
#pragma unroll
    for (int i = 0; i < kHeldPacks; ++i) {
      const i64 first = first_ + i * lanes_ * kWidth;
      if (first < length_) held_[i] = load(first);
    }
  }

  // Combines what `term` gives for each element of the whole line.
  template <class Combine, class Term>
  DEVICE W combine(W state, Term term) const {
    for_each_pack([&](i64 /*first*/, int count, const Values& values) {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        if (i < count) state = Combine()(state, term(widen(values.at[i])));
      }
    });
    return across(state, lanes_, Combine());
  }

  // Stores what `transform` makes of each pack, given its position and its length.
  template <class Transform>
  DEVICE void store(Transform transform) const {
    for_each_pack([&](i64 first, int count, const Values& values) {
      store_pack(result_ + first * step_, step_, count, transform(first, count, values));
    });
  }

 private:
  DEVICE Values load(i64 first) const {
    return load_pack<kWidth>(x_ + first * step_, step_, count_within<kWidth>(first, length_));
  }

  template <class Visit>
  DEVICE void for_each_pack(Visit visit) const {
    i64 first = first_;
#pragma unroll
    for (int i = 0; i < kHeldPacks; ++i, first += lanes_ * kWidth) {
      if (first < length_) visit(first, count_within<kWidth>(first, length_), held_[i]);
    }
#pragma unroll 1
    for (; first < length_; first += lanes_ * kWidth) visit(first, count_within<kWidth>(first, length_), load(first));
  }

  int lanes_;
  int first_;
  i64 step_;
  i64 length_;
  const T* x_;
  T* result_;
  Values held_[kHeldPacks];
};

template <class T, bool kLog>
DEVICE void softmax(const RowArguments& a) {
  using W = Wide<T>;
  const LineShare<T> line(a);
  const W peak = line.template combine<Max>(lowest<T>(), [](W x) { return x; });
  // For the logarithm the peaks are counted apart, since adding their 1 would round a small rest away.
  const auto is_apart = [&](W x) { return kLog && x - peak == 0; };
  const W rest = line.template combine<Sum>(0, [&](W x) { return is_apart(x) ? W(0) : exp_for<T>(x - peak); });
  const W peaks = kLog ? line.template combine<Sum>(0, [&](W x) { return W(is_apart(x)); }) : 0;
  const W factor = kLog ? log1p(peaks - 1 + rest) : 1 / rest;
  line.store([&](i64 /*first*/, int /*count*/, const auto& x) {
    return pack_of<T, kWidthOf<T>>([&](int i) {
      const W shifted = widen(x.at[i]) - peak;
      return narrow<T>(kLog ? shifted - factor : exp_for<T>(shifted) * factor);
    });
  });
}

template <class T, bool kCenters>
DEVICE void normalize(const RowArguments& a) {
  using W = Wide<T>;
  constexpr int kWidth = kWidthOf<T>;
  const LineShare<T> line(a);
  const auto length = static_cast<W>(a.lines.length);
  const W mean = kCenters ? line.template combine<Sum>(0, [](W x) { return x; }) / length : 0;
  const W squares = line.template combine<Sum>(0, [&](W x) { return (x - mean) * (x - mean); });
  const W scale = 1 / sqrt(squares / length + static_cast<W>(a.epsilon));
  line.store([&](i64 first, int count, const auto& x) {
    const auto normal = [&](int i) { return (widen(x.at[i]) - mean) * scale; };
    if (is_null(a.gain)) return pack_of<T, kWidth>([&](int i) { return narrow<T>(normal(i)); });
    const auto gain = load_pack<kWidth>(resolve<const T>(a.gain) + first, 1, count);
    const auto bias = load_pack<kWidth>(resolve<const T>(a.bias) + first, 1, count);
    return pack_of<T, kWidth>([&](int i) { return narrow<T>(normal(i) * widen(gain.at[i]) + widen(bias.at[i])); });
  });
}

}  // namespace ranvier::cuda::kernels
