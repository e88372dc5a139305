#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "ranvier/export.h"

namespace ranvier {

// Element types, numbered as in ONNX. Types narrower than a byte take one byte each, in its low bits, as in ml_dtypes.
enum class DType : std::uint8_t {
  Undefined = 0,
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  Complex64 = 14,
  Complex128 = 15,
  BFloat16 = 16,
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  UInt2 = 25,
  Int2 = 26,
  Float6E2M3 = 27,
  Float6E3M2 = 28,
};

// The name that NumPy or ml_dtypes gives the type, such as "float32".
RANVIER_API std::string_view name_of(DType dtype);

// The bytes that one element takes in memory.
RANVIER_API std::size_t size_of(DType dtype);

// The element type that a C++ type stands for, or Undefined.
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
  if (std::is_same_v<T, std::string_view>) return DType::String;
  return DType::Undefined;
}

}  // namespace ranvier
