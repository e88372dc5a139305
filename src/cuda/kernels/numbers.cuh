// The element types. Each is computed in its wide type: bool, int, unsigned, i64, u64, float or double.
// Conversions give what those of src/base/numeric.h do.
#pragma once

#include <machine.cuh>

#include "arguments.h"

#define DEVICE __device__ __forceinline__

namespace ranvier::cuda::kernels {

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <bool kFirst, class A, class B>
struct Choice {
  using Type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
  using Type = B;
};
template <bool kFirst, class A, class B>
using Either = typename Choice<kFirst, A, B>::Type;

template <class W>
inline constexpr bool kIsReal = kSame<W, float> || kSame<W, double>;
template <class W>
inline constexpr bool kIsSigned = kSame<W, int> || kSame<W, i64>;

template <int kBytes>
using Bits =
    Either<kBytes == 1, unsigned char, Either<kBytes == 2, unsigned short, Either<kBytes == 4, unsigned, u64>>>;

template <class To, class From>
DEVICE To bit_cast(From from) {
  union {
    From from;
    To to;
  } both{from};
  return both.to;
}

DEVICE float infinity() { return __uint_as_float(0x7f800000); }
DEVICE float not_a_number() { return __uint_as_float(0x7fc00000); }
DEVICE double power_of_two(int exponent) { return __longlong_as_double(static_cast<i64>(exponent + 1023) << 52); }

// A product that is rounded before it is added to, for where a tie must fall as it does on the CPU.
DEVICE float rounded_product(float a, float b) { return __fmul_rn(a, b); }
DEVICE double rounded_product(double a, double b) { return __dmul_rn(a, b); }

// ---- The types that C++ lacks

enum class Specials { Ieee, NanLast, NanMinusZero, None };

template <int kBitCount, int kMantissaBits, int kExponentBias, unsigned kLargestCode, Specials kSpecialCodes>
struct SmallFloat {
  static constexpr int kBits = kBitCount;
  static constexpr int kMantissa = kMantissaBits;
  static constexpr int kBias = kExponentBias;
  static constexpr unsigned kLargest = kLargestCode;
  static constexpr unsigned kSign = 1U << (kBits - 1);
  static constexpr Specials kSpecials = kSpecialCodes;

  Bits<(kBits + 7) / 8> code;
};

template <int kBits, bool kSigned>
struct SmallInteger {
  static constexpr int kMask = (1 << kBits) - 1;
  static constexpr int kSign = kSigned ? 1 << (kBits - 1) : 0;

  unsigned char code;
};

// The names are those of name_of(DType), but for bool, in which any byte but 0 is true.
struct boolean {
  unsigned char code;
};
struct float8_e8m0fnu {
  unsigned char code;
};
using float16 = SmallFloat<16, 10, 15, 0x7bff, Specials::Ieee>;
using bfloat16 = SmallFloat<16, 7, 127, 0x7f7f, Specials::Ieee>;
using float8_e4m3fn = SmallFloat<8, 3, 7, 0x7e, Specials::NanLast>;
using float8_e4m3fnuz = SmallFloat<8, 3, 8, 0x7f, Specials::NanMinusZero>;
using float8_e5m2 = SmallFloat<8, 2, 15, 0x7b, Specials::Ieee>;
using float8_e5m2fnuz = SmallFloat<8, 2, 16, 0x7f, Specials::NanMinusZero>;
using float6_e2m3fn = SmallFloat<6, 3, 1, 0x1f, Specials::None>;
using float6_e3m2fn = SmallFloat<6, 2, 3, 0x1f, Specials::None>;
using float4_e2m1fn = SmallFloat<4, 1, 1, 0x7, Specials::None>;
using float32 = float;
using float64 = double;
using int2 = SmallInteger<2, true>;
using uint2 = SmallInteger<2, false>;
using int4 = SmallInteger<4, true>;
using uint4 = SmallInteger<4, false>;
using int8 = signed char;
using uint8 = unsigned char;
using int16 = short;
using uint16 = unsigned short;
using int32 = int;
using uint32 = unsigned;
using int64 = i64;
using uint64 = u64;

template <class T>
inline constexpr bool kIsSmallFloat = false;
template <int kBits, int kMantissa, int kBias, unsigned kLargest, Specials kSpecials>
inline constexpr bool kIsSmallFloat<SmallFloat<kBits, kMantissa, kBias, kLargest, kSpecials>> = true;
template <class T>
inline constexpr bool kIsSmallInteger = false;
template <int kBits, bool kSigned>
inline constexpr bool kIsSmallInteger<SmallInteger<kBits, kSigned>> = true;

// How a cast treats what an 8-bit float cannot hold, as ir::Map says.
enum class Rounding { Up, Down, Nearest };
struct Narrowing {
  bool saturates = true;
  Rounding rounding = Rounding::Up;
};

template <class T>
DEVICE float decode(T x) {
  if (T::kSpecials == Specials::NanMinusZero && x.code == T::kSign) return not_a_number();
  const unsigned magnitude = x.code & (T::kSign - 1);
  const int exponent = magnitude >> T::kMantissa > 0 ? magnitude >> T::kMantissa : 1;
  const unsigned significand = magnitude - ((exponent - 1) << T::kMantissa);
  float value = significand * __uint_as_float((exponent - T::kBias - T::kMantissa + 127) << 23);
  if (magnitude > T::kLargest) {
    value = T::kSpecials == Specials::Ieee && magnitude == T::kLargest + 1 ? infinity() : not_a_number();
  }
  return (x.code & T::kSign) != 0 ? -value : value;
}

template <class T>
DEVICE unsigned encode(double value, bool saturates) {
  const unsigned sign = __double_as_longlong(value) < 0 ? T::kSign : 0;
  const unsigned nan = T::kSpecials == Specials::Ieee      ? sign | (T::kLargest + 1) | 1U << (T::kMantissa - 1)
                       : T::kSpecials == Specials::NanLast ? sign | (T::kLargest + 1)
                       : T::kSpecials == Specials::None    ? sign ^ T::kSign
                                                           : T::kSign;
  if (value != value) return nan;
  const double magnitude = fmin(fabs(value), 0x1p200);
  const int own_exponent = static_cast<int>(__double_as_longlong(magnitude) >> 52) - 1023;
  const int exponent = own_exponent > 1 - T::kBias ? own_exponent : 1 - T::kBias;
  // A carry out of the significand moves into the exponent.
  const unsigned code = ((exponent + T::kBias - 1) << T::kMantissa) +
                        static_cast<unsigned>(rint(magnitude * power_of_two(T::kMantissa - exponent)));
  if (code == 0 && T::kSpecials == Specials::NanMinusZero) return 0;
  if (code <= T::kLargest) return sign | code;
  if (T::kSpecials == Specials::None || (T::kBits == 8 && saturates)) return sign | T::kLargest;
  return T::kSpecials == Specials::Ieee ? sign | (T::kLargest + 1) : nan;
}

DEVICE unsigned encode_power(double value, Narrowing narrowing) {
  const u64 bits = __double_as_longlong(fabs(value));
  if (bits >> 52 == 0x7ff) return 0xff;
  const u64 fraction = bits << 12;
  const bool up = narrowing.rounding == Rounding::Up ? fraction != 0
                                                     : narrowing.rounding == Rounding::Nearest && fraction >> 63 != 0;
  const int code = static_cast<int>(bits >> 52) - 1023 + (up ? 1 : 0) + 127;
  const int most = narrowing.saturates ? 0xfe : 0xff;
  return code < 0 ? 0 : code > most ? most : code;
}

// ---- Conversions

template <class T>
DEVICE auto widen(T x) {
  if constexpr (kSame<T, float16>) {
    return half_to_float(x.code);
  } else if constexpr (kSame<T, bfloat16>) {
    return __uint_as_float(static_cast<unsigned>(x.code) << 16);
  } else if constexpr (kIsSmallFloat<T>) {
    return decode(x);
  } else if constexpr (kSame<T, float8_e8m0fnu>) {
    return x.code == 0xff ? not_a_number() : __uint_as_float(x.code == 0 ? 1U << 22 : x.code << 23);
  } else if constexpr (kIsSmallInteger<T>) {
    return ((x.code & T::kMask) ^ T::kSign) - T::kSign;
  } else if constexpr (kSame<T, boolean>) {
    return x.code != 0;
  } else {
    return +x;
  }
}

template <class T>
using Wide = decltype(widen(T{}));

// Saturates at 64 bits, and NaN gives 0.
template <bool kUnsigned, class W>
DEVICE u64 to_whole(W x) {
  if (x >= W(-0x1p63) && x < W(0x1p63)) return static_cast<i64>(x);
  if (!(x > 0)) return x < 0 ? 1ULL << 63 : 0;
  if (!kUnsigned) return ~0ULL >> 1;
  return x < W(0x1p64) ? static_cast<u64>(x) : ~0ULL;
}

// From any wide type.
template <class T, class W>
DEVICE T narrow(W x, Narrowing narrowing = {}) {
  if constexpr (kIsReal<T>) {
    return static_cast<T>(x);
  } else if constexpr (kSame<T, boolean>) {
    return {x != 0};
  } else if constexpr (kSame<T, float16> && !kSame<W, double>) {
    return {float_to_half(static_cast<float>(x))};  // an integer that float would round is too large anyway
  } else if constexpr (kSame<T, bfloat16> && kSame<W, float>) {
    return {float_to_bfloat(x)};
  } else if constexpr (kIsSmallFloat<T>) {
    return {static_cast<Bits<sizeof(T)>>(encode<T>(static_cast<double>(x), narrowing.saturates))};
  } else if constexpr (kSame<T, float8_e8m0fnu>) {
    return {static_cast<unsigned char>(encode_power(static_cast<double>(x), narrowing))};
  } else if constexpr (kIsReal<W>) {
    return narrow<T>(to_whole<kSame<T, u64>>(x));
  } else if constexpr (kIsSmallInteger<T>) {
    return {static_cast<unsigned char>(x & T::kMask)};
  } else {
    return static_cast<T>(x);
  }
}

// The ends of T's range, which for a float are the infinities.
template <class T>
DEVICE Wide<T> highest() {
  if constexpr (kIsReal<Wide<T>>) {
    return infinity();
  } else if constexpr (kSame<T, boolean>) {
    return true;
  } else if constexpr (kIsSmallInteger<T>) {
    return T::kMask - T::kSign;
  } else {
    return static_cast<T>(~0ULL >> (64 - 8 * sizeof(T) + (static_cast<T>(-1) > 0 ? 0 : 1)));
  }
}

template <class T>
DEVICE Wide<T> lowest() {
  if constexpr (kIsReal<Wide<T>>) {
    return -infinity();
  } else if constexpr (kSame<T, boolean>) {
    return false;
  } else {
    return widen(narrow<T>(static_cast<u64>(highest<T>()) + 1));
  }
}

}  // namespace ranvier::cuda::kernels
