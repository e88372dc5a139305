// What generated operators share. Everything here compiles for the host and for a GPU.
#pragma once

#include <math.h>

#include "ranvier/plugin_cpp.h"

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__ inline
#else
#define ANYWHERE inline
#endif

namespace generated {

using ranvier::plugin::Call;
using ranvier::plugin::Inference;
using ranvier::plugin::Shape;
using ranvier::plugin::Size;

// ---- Sizes. The same expressions serve for numbers, while running, and for symbols, while an engine is built.

// clang-format off
ANYWHERE int64_t div(int64_t a, int64_t b) { return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0)); }
ANYWHERE int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
ANYWHERE int64_t max(int64_t a, int64_t b) { return a < b ? b : a; }
ANYWHERE int64_t broadcast(int64_t a, int64_t b) { return a == 1 ? b : a; }
ANYWHERE int64_t less(int64_t a, int64_t b) { return a < b; }
ANYWHERE int64_t equal(int64_t a, int64_t b) { return a == b; }
ANYWHERE int64_t select(int64_t condition, int64_t a, int64_t b) { return condition != 0 ? a : b; }
inline Size div(Size a, Size b) { return floor_divide(a, b); }
inline Size select(Size condition, Size a, Size b) { return condition * a + (1 - condition) * b; }
// clang-format on

#define OF_ANY_NUMBER(name)                           \
  template <class A, class B, class C, class... More> \
  ANYWHERE auto name(A a, B b, C c, More... more) {   \
    return name(name(a, b), c, more...);              \
  }
OF_ANY_NUMBER(min)
OF_ANY_NUMBER(max)
OF_ANY_NUMBER(broadcast)

// The bytes that a tensor takes in the workspace.
template <class Integer>
Integer room(Integer count, int64_t element_bytes) {
  return div(count * element_bytes + 15, 16) * 16;
}

template <class T>
T* take(char*& workspace, int64_t count) {
  T* start = reinterpret_cast<T*>(workspace);
  workspace += room(count, sizeof(T));
  return start;
}

inline Shape expect(Inference& types, size_t input, int32_t dtype, size_t rank, const char* message) {
  if (types.dtype(input) != dtype || types.shape(input).size() != rank) throw std::invalid_argument(message);
  return types.shape(input);
}

// ---- Indices

// Counts from the end where negative. One that is out of range is noted, and gives -1.
ANYWHERE int64_t checked(int64_t index, int64_t size, bool* fault) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  if (fault != nullptr) *fault = true;
  return -1;
}

ANYWHERE int64_t wrapped(int64_t index, int64_t size) { return index - div(index, size) * size; }

ANYWHERE int64_t reflected(int64_t index, int64_t size) {
  const int64_t phase = size == 1 ? 0 : wrapped(index, 2 * (size - 1));
  return phase < size ? phase : 2 * (size - 1) - phase;
}

// ---- Elements. None of these can fail, and NaN is passed on.

// clang-format off
template <class T> ANYWHERE T smaller(T a, T b) { return a < b || a != a ? a : b; }
template <class T> ANYWHERE T larger(T a, T b) { return a > b || a != a ? a : b; }
template <class T> ANYWHERE T sigmoid(T x) { return 1 / (1 + exp(-x)); }
template <class T> ANYWHERE bool is_minus_one(T x) { return T(-1) < T(0) && x == T(-1); }
template <class T> ANYWHERE T quotient(T a, T b) { return b == 0 ? T(0) : is_minus_one(b) ? T(0 - a) : T(a / b); }
template <class T> ANYWHERE T leftover(T a, T b) { return b == 0 || is_minus_one(b) ? T(0) : T(a % b); }
template <class T> ANYWHERE T with_sign_of(T b, T rest) { return rest != 0 && (rest > 0) != (b > 0) ? T(rest + b) : rest; }
template <class T> ANYWHERE T shift_left(T a, T b) { return uint64_t(b) < 8 * sizeof(T) ? T(uint64_t(a) << b) : T(0); }
template <class T> ANYWHERE T shift_right(T a, T b) { return uint64_t(b) < 8 * sizeof(T) ? T(a >> b) : T(a < T(0) ? -1 : 0); }
// Whether `a` comes before `b` from the largest down, with NaN first.
template <class T> ANYWHERE bool outranks(T a, T b) { return b == b && (a > b || a != a); }
// clang-format on

template <class T>
ANYWHERE T power(T base, T exponent) {
  if (exponent < T(0) && base != 1 && !is_minus_one(base)) return 0;
  uint64_t result = 1;
  for (uint64_t bits = exponent, factor = base; bits != 0; bits >>= 1, factor *= factor) {
    if ((bits & 1) != 0) result *= factor;
  }
  return T(result);
}

// It saturates at 64 bits, and then wraps.
template <class T>
ANYWHERE T to_integer(double x) {
  if (x != x) return 0;
  if (sizeof(T) == 8 && T(0) < T(-1) && x >= 0) return T(x < 0x1p64 ? uint64_t(x) : UINT64_MAX);
  return T(x >= 0x1p63 ? INT64_MAX : x < -0x1p63 ? INT64_MIN : int64_t(x));
}

// A float of 16 bits, which is computed with as a float.
template <int kFractionBits>
struct Narrow {
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr int kInfinity = (2 * kBias + 1) << kFractionBits;

  ANYWHERE Narrow(double x) {
    int exponent = 0;
    frexp(x, &exponent);
    exponent = x == 0 || exponent < 2 - kBias ? 2 - kBias : exponent;
    const double steps = rint(ldexp(fabs(x), kFractionBits + 1 - exponent));
    const double code = fmin(steps + (exponent + kBias - 2.0) * (1 << kFractionBits), double(kInfinity));
    bits = uint16_t((x != x ? 0x7fff : int(code)) | (signbit(x) ? 0x8000 : 0));
  }

  ANYWHERE operator float() const {
    const int code = bits & 0x7fff;
    const int exponent = code >> kFractionBits == 0 ? 1 : code >> kFractionBits;
    float size = ldexpf(float(code - ((exponent - 1) << kFractionBits)), exponent - kBias - kFractionBits);
    if (code >= kInfinity) size = code == kInfinity ? INFINITY : NAN;
    return bits == code ? size : -size;
  }

  uint16_t bits;
};
using Float16 = Narrow<10>;
using BFloat16 = Narrow<7>;

}  // namespace generated
