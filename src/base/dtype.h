#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ranvier/dtype.h"

namespace ranvier {

inline constexpr int kDTypeCount = 29;

bool is_float(DType dtype);
bool is_signed_integer(DType dtype);
bool is_unsigned_integer(DType dtype);  // bool is not one
inline bool is_integer(DType dtype) { return is_signed_integer(dtype) || is_unsigned_integer(dtype); }

// The bits that carry the value: 4 for int4, although it takes a byte in memory.
int bits_of(DType dtype);

std::optional<DType> dtype_named(std::string_view name);

}  // namespace ranvier
