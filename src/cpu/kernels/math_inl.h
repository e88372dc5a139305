// Elementary functions of vectors, good to a few units in the last place. All pass NaN on.
// Each table of coefficients is a minimax fit of the relative error over the range given, lowest power first.
#if defined(RANVIER_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RANVIER_MATH_INL_H
#undef RANVIER_MATH_INL_H
#else
#define RANVIER_MATH_INL_H
#endif

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {

// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
inline constexpr float kLn2High = 0.693359375f;
inline constexpr float kLn2Low = -2.12194440e-4f;

template <class... Higher>
HWY_INLINE Vec polynomial(Vec x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(lowest));
  }
}

// e^x as 2^n (1 + excess).
struct ExpParts {
  Vec biased;  // its lowest bits are n + 127, as in the exponent of a float
  Vec excess;

  // For n from -126 to 127.
  HWY_INLINE Vec power() const { return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kIntegers, biased))); }
};

// Adding 1.5 * 2^23 rounds a float to an integer.
inline constexpr float kExponentRounder = 12582912.0f + 127.0f;

HWY_INLINE ExpParts exp_parts(Vec x) {
  const Vec biased = hn::MulAdd(x, splat(1.44269504f), splat(kExponentRounder));
  const Vec n = biased - splat(kExponentRounder);
  const Vec r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  // (e^r - 1 - r) / r^2 for |r| <= ln 2 / 2
  const Vec curve = polynomial(r, 0.5f, 0.16666542f, 0.0416662805f, 0.00836664438f, 0.00139465521f);
  return {biased, hn::MulAdd(r * r, curve, r)};
}

// e^x for x <= 0. It gives 0 in place of a subnormal number, which would slow whatever reads it a hundredfold.
HWY_INLINE Vec decay(Vec x) {
  constexpr float kLowest = -87.3f;
  const ExpParts parts = exp_parts(at_least(x, splat(kLowest)));
  const Vec power = parts.power();
  return hn::IfThenZeroElse(x < splat(kLowest), hn::MulAdd(power, parts.excess, power));
}

HWY_INLINE Vec exp(Vec x) {
  const auto vanishes = x < splat(-104.0f);
  const ExpParts parts = exp_parts(at_most(hn::IfThenZeroElse(vanishes, x), splat(89.0f)));
  // 2^n comes in two factors, since it may itself be out of range.
  const auto twice_biased =
      hn::BitCast(kIntegers, parts.biased) - hn::BitCast(kIntegers, splat(kExponentRounder - 2 * 127.0f));
  const auto half = hn::ShiftRight<1>(twice_biased);
  const Vec first = hn::BitCast(kFloats, hn::ShiftLeft<23>(half));
  const Vec second = hn::BitCast(kFloats, hn::ShiftLeft<23>(twice_biased - half));
  return hn::IfThenZeroElse(vanishes, hn::MulAdd(first, parts.excess, first) * second);
}

// e^x - 1 for |x| <= 87.
HWY_INLINE Vec bounded_expm1(Vec x) {
  const ExpParts parts = exp_parts(x);
  return hn::MulAdd(parts.power(), parts.excess, parts.power() - splat(1));
}

HWY_INLINE Vec expm1(Vec x) {
  // Beyond 20, the smaller of the two terms is lost in rounding.
  const Vec near = bounded_expm1(at_most(at_least(x, splat(-20)), splat(20)));
  return hn::CopySign(hn::IfThenElse(x > splat(20), exp(x), near), x);
}

HWY_INLINE Vec log(Vec x) {
  const auto subnormal = x < splat(std::numeric_limits<float>::min());
  const auto bits = hn::BitCast(kIntegers, hn::IfThenElse(subnormal, x * splat(0x1p23f), x));
  // x = 2^n m, with m from sqrt(1/2) to sqrt(2); ln m = 2 artanh s, by its series.
  const auto exponent = hn::ShiftRight<23>(bits - hn::BitCast(kIntegers, splat(0.70710678f)));
  const Vec f = hn::BitCast(kFloats, bits - hn::ShiftLeft<23>(exponent)) - splat(1);
  const Vec n = hn::ConvertTo(kFloats, exponent) - hn::IfThenElseZero(subnormal, splat(23));
  const Vec s = f / (f + splat(2));
  const Vec series = s * s * polynomial(s * s, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9);
  const Vec result = hn::MulAdd(n, splat(kLn2High), hn::MulAdd(n, splat(kLn2Low), hn::MulAdd(s, series - f, f)));
  const Vec undefined = hn::IfThenElse(x == zero(), splat(-kInfinity), splat(std::numeric_limits<float>::quiet_NaN()));
  return hn::IfThenElse(x > zero(), hn::IfThenElse(x == splat(kInfinity), x, result), undefined);
}

HWY_INLINE Vec log1p(Vec x) {
  const Vec sum = x + splat(1);
  const Vec lost = (x - (sum - splat(1))) / sum;
  return hn::IfThenElse(sum == splat(1), x, log(sum) + hn::IfThenZeroElse(hn::IsNaN(lost), lost));
}

HWY_INLINE Vec tanh(Vec x) {
  const Vec size = at_most(hn::Abs(x), splat(10));  // where the result rounds to 1
  const Vec grown = bounded_expm1(size + size);
  return hn::CopySignToAbs(grown / (grown + splat(2)), x);
}

HWY_INLINE Vec sigmoid(Vec x) {
  const Vec small = decay(hn::Or(x, splat(-0.0f)));
  return hn::IfThenElse(x < zero(), small, splat(1)) / (small + splat(1));
}

// The probability that a standard normal variable exceeds `a`, which is not negative.
HWY_INLINE Vec normal_tail(Vec a) {
  const Vec t = splat(1) / hn::MulAdd(a, splat(0.3f), splat(1));
  // The tail times e^(a^2 / 2) / t, for a <= 13.3
  const Vec ratio = polynomial(t, 0.119625166f, 0.120816909f, 0.0995229632f, 0.129843786f, -0.0560966544f, 0.208965525f,
                               -0.158714205f, 0.0360364579f);
  return t * ratio * decay(a * a * splat(-0.5f));
}

HWY_INLINE Vec erf(Vec x) {
  // erf(x) / x in x^2, for |x| <= 1
  const Vec near = x * polynomial(x * x, 1.12837917f, -0.37612626f, 0.112835854f, -0.026853811f, 0.00518832775f,
                                  -0.000801019254f, 7.85385782e-05f);
  const Vec far = hn::NegMulAdd(splat(2), normal_tail(hn::Abs(x) * splat(1.41421356f)), splat(1));
  return hn::IfThenElse(hn::Abs(x) < splat(1), near, hn::CopySignToAbs(far, x));
}

HWY_INLINE Vec relu(Vec x) { return at_least(x, zero()); }
HWY_INLINE Vec silu(Vec x) { return x * sigmoid(x); }
HWY_INLINE Vec softplus(Vec x) { return relu(x) + log1p(decay(hn::Or(x, splat(-0.0f)))); }

HWY_INLINE Vec gelu(Vec x) {
  const Vec tail = normal_tail(hn::Abs(x));
  return x * hn::IfThenElse(x < zero(), tail, splat(1) - tail);
}

// (1 + tanh u) / 2 is sigmoid(2u), and u is sqrt(2 / pi) (x + 0.044715 x^3).
HWY_INLINE Vec gelu_tanh(Vec x) { return x * sigmoid(x * polynomial(x * x, 1.59576912f, 1.59576912f * 0.044715f)); }

HWY_INLINE Vec hard_swish(Vec x) { return x * at_most(relu((x + splat(3)) * splat(1.0f / 6)), splat(1)); }

}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
