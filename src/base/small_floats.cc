#include "base/small_floats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace ranvier {
namespace {

enum class Specials : uint8_t {
  Ieee,          // infinity follows the largest number, and all beyond it are NaN
  NanLast,       // NaN follows the largest number
  NanMinusZero,  // NaN takes the place of -0
  None,
};

struct Format {
  int bits;
  int mantissa_bits;
  int bias;
  uint32_t largest;  // the code of the largest finite number
  Specials specials;

  uint32_t sign() const { return 1U << (bits - 1); }
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::Float16: return {16, 10, 15, 0x7bff, Specials::Ieee};
    case DType::BFloat16: return {16, 7, 127, 0x7f7f, Specials::Ieee};
    case DType::Float8E4M3FN: return {8, 3, 7, 0x7e, Specials::NanLast};
    case DType::Float8E4M3FNUZ: return {8, 3, 8, 0x7f, Specials::NanMinusZero};
    case DType::Float8E5M2: return {8, 2, 15, 0x7b, Specials::Ieee};
    case DType::Float8E5M2FNUZ: return {8, 2, 16, 0x7f, Specials::NanMinusZero};
    case DType::Float6E2M3: return {6, 3, 1, 0x1f, Specials::None};
    case DType::Float6E3M2: return {6, 2, 3, 0x1f, Specials::None};
    default: return {4, 1, 1, 0x7, Specials::None};
  }
}

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr int kPowerBias = 127;
constexpr uint16_t kPowerNan = 0xff;

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52); }

uint32_t nan_code(const Format& format, uint32_t sign) {
  switch (format.specials) {
    case Specials::Ieee: return sign | (format.largest + 1) | 1U << (format.mantissa_bits - 1);
    case Specials::NanLast: return sign | (format.largest + 1);
    case Specials::NanMinusZero: return format.sign();
    case Specials::None: break;
  }
  return sign ^ format.sign();
}

uint16_t encode_power(double value, Narrowing narrowing) {
  if (!std::isfinite(value)) return kPowerNan;
  if (value == 0) return 0;
  int exponent = 0;
  const double fraction = std::frexp(std::abs(value), &exponent);
  const bool up = narrowing.power == Narrowing::Power::Up
                      ? fraction > 0.5
                      : narrowing.power == Narrowing::Power::Nearest && fraction >= 0.75;
  return std::clamp(exponent - (up ? 0 : 1) + kPowerBias, 0, narrowing.saturate ? kPowerNan - 1 : kPowerNan);
}

}  // namespace

float decode_small_float(DType dtype, uint16_t code) {
  if (dtype == DType::Float8E8M0) return code == kPowerNan ? kNan : static_cast<float>(power_of_two(code - kPowerBias));
  const Format format = format_of(dtype);
  if (format.specials == Specials::NanMinusZero && code == format.sign()) return kNan;
  const uint32_t magnitude = code & (format.sign() - 1);
  float value = kNan;
  if (magnitude <= format.largest) {
    const int exponent = std::max<int>(magnitude >> format.mantissa_bits, 1);
    const uint32_t significand = magnitude - ((exponent - 1) << format.mantissa_bits);
    value = static_cast<float>(significand * power_of_two(exponent - format.bias - format.mantissa_bits));
  } else if (format.specials == Specials::Ieee && magnitude == format.largest + 1) {
    value = std::numeric_limits<float>::infinity();
  }
  return (code & format.sign()) != 0 ? -value : value;
}

uint16_t encode_small_float(DType dtype, double value, Narrowing narrowing) {
  if (dtype == DType::Float8E8M0) return encode_power(value, narrowing);
  const Format format = format_of(dtype);
  const uint32_t sign = std::signbit(value) ? format.sign() : 0;
  if (std::isnan(value)) return nan_code(format, sign);

  const double magnitude = std::min(std::abs(value), 0x1p200);
  const int exponent = std::max(static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, 1 - format.bias);
  // Adding 2^52 rounds to a whole number, halves to even. A carry out of the significand moves into the exponent.
  const double significand = magnitude * power_of_two(format.mantissa_bits - exponent) + 0x1p52;
  const uint32_t code = ((exponent + format.bias - 1) << format.mantissa_bits) +
                        static_cast<uint32_t>(std::bit_cast<uint64_t>(significand));
  if (code == 0 && format.specials == Specials::NanMinusZero) return 0;
  if (code <= format.largest) return sign | code;
  if (format.specials == Specials::None || (format.bits == 8 && narrowing.saturate)) return sign | format.largest;
  return format.specials == Specials::Ieee ? sign | (format.largest + 1) : nan_code(format, sign);
}

}  // namespace ranvier
