// The scalar functions of ir/function.h on the wide types, each as NAME_of.
#pragma once

#include "numbers.cuh"

namespace ranvier::cuda::kernels {

// What an integer is added and multiplied in, so that it wraps.
template <class W>
using Wrapping = Either<kIsReal<W>, W, Bits<sizeof(W)>>;

template <class W>
DEVICE W add_of(W a, W b) {
  return static_cast<Wrapping<W>>(a) + static_cast<Wrapping<W>>(b);
}
template <class W>
DEVICE W sub_of(W a, W b) {
  return static_cast<Wrapping<W>>(a) - static_cast<Wrapping<W>>(b);
}
template <class W>
DEVICE W mul_of(W a, W b) {
  return static_cast<Wrapping<W>>(a) * static_cast<Wrapping<W>>(b);
}
template <class W>
DEVICE W neg_of(W x) {
  return -static_cast<Wrapping<W>>(x);
}

// ---- Order. NaN is passed on.

// clang-format off
template <class W> DEVICE W min_of(W a, W b) { return a < b || a != a ? a : b; }
template <class W> DEVICE W max_of(W a, W b) { return a > b || a != a ? a : b; }
template <class W> DEVICE W relu_of(W x) { return max_of(x, W(0)); }
template <class W> DEVICE W clip_of(W x, W low, W high) { return min_of(max_of(x, low), high); }
template <class W> DEVICE W sign_of(W x) { return x != x ? x : x > 0 ? W(1) : x == 0 ? W(0) : W(-1); }
template <class W> DEVICE bool equal_of(W a, W b) { return a == b; }
template <class W> DEVICE bool less_of(W a, W b) { return a < b; }
template <class W> DEVICE bool less_equal_of(W a, W b) { return a <= b; }

// ---- Integers and bools

template <class W> DEVICE W not_of(W x) { return ~x; }
DEVICE bool not_of(bool x) { return !x; }
template <class W> DEVICE W and_of(W a, W b) { return a & b; }
template <class W> DEVICE W or_of(W a, W b) { return a | b; }
template <class W> DEVICE W xor_of(W a, W b) { return a ^ b; }
// clang-format on

template <class W>
DEVICE W shift_left_of(W a, W b) {
  return static_cast<Wrapping<W>>(b) < 8 * sizeof(W) ? static_cast<Wrapping<W>>(a) << b : 0;
}
template <class W>
DEVICE W shift_right_of(W a, W b) {
  return static_cast<Wrapping<W>>(b) < 8 * sizeof(W) ? a >> b : a >> (8 * sizeof(W) - 1) >> 1;
}

template <class W>
DEVICE bool is_minus_one(W x) {
  return kIsSigned<W> && x == static_cast<W>(-1);
}

// ---- Floats and integers

#define RANVIER_REAL_OR_WHOLE(name, real, whole) \
  template <class W>                             \
  DEVICE W name(W x) {                           \
    if constexpr (kIsReal<W>) {                  \
      return real;                               \
    } else {                                     \
      return whole;                              \
    }                                            \
  }
RANVIER_REAL_OR_WHOLE(abs_of, fabs(x), x > 0 ? x : neg_of(x))
RANVIER_REAL_OR_WHOLE(floor_of, floor(x), x)
RANVIER_REAL_OR_WHOLE(ceil_of, ceil(x), x)
RANVIER_REAL_OR_WHOLE(round_of, rint(x), x)

template <class W>
DEVICE W div_of(W a, W b) {
  if constexpr (kIsReal<W>) {
    return a / b;
  } else {
    return b == 0 ? 0 : is_minus_one(b) ? neg_of(a) : a / b;
  }
}

template <class W>
DEVICE W rem_of(W a, W b) {
  if constexpr (kIsReal<W>) {
    return fmod(a, b);
  } else {
    return b == 0 || is_minus_one(b) ? 0 : a % b;
  }
}

template <class W>
DEVICE W mod_of(W a, W b) {
  const W rest = rem_of(a, b);
  if constexpr (kIsReal<W>) {
    if (rest == 0) return copysign(W(0), b);
  }
  return rest != 0 && (rest > 0) != (b > 0) ? add_of(rest, b) : rest;
}

template <class W>
DEVICE W pow_of(W base, W exponent) {
  if constexpr (kIsReal<W>) {
    return exponent == 2 ? base * base : pow(base, exponent);
  } else {
    // Only 1 and -1 have a whole reciprocal.
    if (exponent != 0 && !(exponent > 0) && base != 1 && !is_minus_one(base)) return 0;
    W result = 1;
    for (Wrapping<W> bits = exponent; bits != 0; bits >>= 1, base = mul_of(base, base)) {
      if ((bits & 1) != 0) result = mul_of(result, base);
    }
    return result;
  }
}

// ---- Floats

#define RANVIER_FROM_CUDA(name) \
  template <class W>            \
  DEVICE W name##_of(W x) {     \
    return name(x);             \
  }
// clang-format off
RANVIER_FROM_CUDA(sqrt) RANVIER_FROM_CUDA(exp) RANVIER_FROM_CUDA(expm1) RANVIER_FROM_CUDA(log)
RANVIER_FROM_CUDA(log1p) RANVIER_FROM_CUDA(erf) RANVIER_FROM_CUDA(sin) RANVIER_FROM_CUDA(cos) RANVIER_FROM_CUDA(tan)
RANVIER_FROM_CUDA(asin) RANVIER_FROM_CUDA(acos) RANVIER_FROM_CUDA(atan) RANVIER_FROM_CUDA(sinh) RANVIER_FROM_CUDA(cosh)
RANVIER_FROM_CUDA(tanh) RANVIER_FROM_CUDA(asinh) RANVIER_FROM_CUDA(acosh) RANVIER_FROM_CUDA(atanh)

template <class W> DEVICE bool is_nan_of(W x) { return x != x; }
template <class W> DEVICE bool is_inf_of(W x) { return fabs(x) == W(infinity()); }
template <class W> DEVICE W sigmoid_of(W x) { return 1 / (1 + exp(-x)); }
template <class W> DEVICE W softplus_of(W x) { return relu_of(x) + log1p(exp(-fabs(x))); }
template <class W> DEVICE W silu_of(W x) { return x * sigmoid_of(x); }
template <class W> DEVICE W hard_swish_of(W x) { return x * clip_of(x * W(1.0 / 6) + W(0.5), W(0), W(1)); }
// clang-format on

template <class W>
DEVICE W gelu_of(W x) {
  return W(0.5) * x * erfc(x * W(-0.70710678118654752));
}

template <class W>
DEVICE W gelu_tanh_of(W x) {
  return x * sigmoid_of(W(1.5957691216057307) * (x + W(0.044715) * x * x * x));
}

// For results that are stored as T, where 16 bits hide the error of the hardware's own exponential.
template <class T, class W>
DEVICE W exp_for(W x) {
  if constexpr (sizeof(T) <= 2) {
    return __expf(x);
  } else {
    return exp(x);
  }
}

}  // namespace ranvier::cuda::kernels
