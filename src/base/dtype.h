#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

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

template <class T>
constexpr DType dtype_of() {
  if (std::is_same_v<T, float>) return DType::Float32;
  if (std::is_same_v<T, double>) return DType::Float64;
  if (std::is_same_v<T, bool>) return DType::Bool;
  if (std::is_same_v<T, int8_t>) return DType::Int8;
  if (std::is_same_v<T, int16_t>) return DType::Int16;
  if (std::is_same_v<T, int32_t>) return DType::Int32;
  if (std::is_same_v<T, int64_t>) return DType::Int64;
  if (std::is_same_v<T, uint8_t>) return DType::UInt8;
  if (std::is_same_v<T, uint16_t>) return DType::UInt16;
  if (std::is_same_v<T, uint32_t>) return DType::UInt32;
  if (std::is_same_v<T, uint64_t>) return DType::UInt64;
  return DType::Undefined;
}

}  // namespace ranvier
