// The floating-point types narrower than float32, as bit patterns. Conversions agree with ml_dtypes.
#pragma once

#include <cstdint>

#include "ranvier/dtype.h"

namespace ranvier {

// What becomes of a number that an 8-bit float cannot hold. The 16-bit floats always overflow to infinity, and the 6-
// and 4-bit ones always saturate.
struct Narrowing {
  enum class Power : uint8_t { Up, Down, Nearest };

  bool saturate = true;
  Power power = Power::Up;  // how float8_e8m0 rounds; every other type rounds to nearest, halves to even
};

float decode_small_float(DType dtype, uint16_t code);
uint16_t encode_small_float(DType dtype, double value, Narrowing narrowing = {});

}  // namespace ranvier
