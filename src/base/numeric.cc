#include "base/numeric.h"

#include <bit>
#include <cstring>
#include <limits>

#include "base/error.h"

namespace ranvier {
namespace {

// Any byte is a valid one, unlike bool.
enum class Truth : uint8_t {};

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Truth>) {
    return convert<To>(uint8_t{value != Truth{0}});
  } else if constexpr (std::is_same_v<To, Truth>) {
    return Truth{value != 0};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (value >= From{-0x1p63} && value < From{0x1p63}) return static_cast<To>(static_cast<int64_t>(value));
    if (value < 0) return static_cast<To>(std::numeric_limits<int64_t>::min());
    if (!(value > 0)) return 0;
    if (!std::is_same_v<To, uint64_t>) return static_cast<To>(std::numeric_limits<int64_t>::max());
    return static_cast<To>(value < From{0x1p64} ? static_cast<uint64_t>(value) : ~uint64_t{0});
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
T load(const void* row, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(row) + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void store(void* row, int64_t index, T value) {
  std::memcpy(static_cast<std::byte*>(row) + index * sizeof(T), &value, sizeof(T));
}

using Converter = void (*)(void* result, const void* source, int64_t count);

template <class To, class From>
void convert_directly(void* result, const void* source, int64_t count) {
  for (int64_t i = 0; i < count; ++i) store(result, i, convert<To>(load<From>(source, i)));
}

// Gives what `visit` gives for a value of the C++ type of `dtype`, and null where there is no such type.
template <class Visit>
Converter with_native_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::Float32: return visit(float{});
    case DType::Float64: return visit(double{});
    case DType::Bool: return visit(Truth{});
    case DType::Int8: return visit(int8_t{});
    case DType::Int16: return visit(int16_t{});
    case DType::Int32: return visit(int32_t{});
    case DType::Int64: return visit(int64_t{});
    case DType::UInt8: return visit(uint8_t{});
    case DType::UInt16: return visit(uint16_t{});
    case DType::UInt32: return visit(uint32_t{});
    case DType::UInt64: return visit(uint64_t{});
    default: return nullptr;
  }
}

// A GPU's half precisions narrow every weight of a model, so these two have loops of their own.
uint16_t float16_code(uint32_t magnitude) {
  constexpr uint32_t kLeastNormal = 113U << 23;
  constexpr uint32_t kOverflow = 143U << 23;
  if (magnitude >= kOverflow) return magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  // Adding a half leaves a subnormal's code in the last bits, rounded.
  if (magnitude < kLeastNormal) return std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F);
  return (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

uint16_t bfloat16_code(uint32_t magnitude) {
  return magnitude > 0x7f800000 ? 0x7fc0 : (magnitude + 0x7fff + (magnitude >> 16 & 1)) >> 16;
}

template <auto kCodeOf>
void narrow_floats(void* result, const void* source, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const auto bits = load<uint32_t>(source, i);
    store<uint16_t>(result, i, (bits >> 16 & 0x8000) | kCodeOf(bits & 0x7fffffff));
  }
}

Converter direct_converter(DType to, DType from) {
  if (from == DType::Float32 && to == DType::Float16) return narrow_floats<float16_code>;
  if (from == DType::Float32 && to == DType::BFloat16) return narrow_floats<bfloat16_code>;
  // Integers of one size wrap alike, but for uint64, which saturates elsewhere. That halves the loops.
  if (to == DType::Int8) to = DType::UInt8;
  if (to == DType::Int16) to = DType::UInt16;
  if (to == DType::Int32) to = DType::UInt32;
  return with_native_type(to, [from]<class To>(To) -> Converter {
    if constexpr (std::is_integral_v<To> && std::is_signed_v<To> && sizeof(To) < 8) {
      return nullptr;
    } else {
      return with_native_type(from, []<class From>(From) -> Converter { return convert_directly<To, From>; });
    }
  });
}

bool is_small_float(DType dtype) { return is_float(dtype) && bits_of(dtype) < 32; }
bool is_small_integer(DType dtype) { return is_integer(dtype) && bits_of(dtype) < 8; }

// Decodes a type that C++ lacks into `block`, and gives the type that it has there.
DType decode(DType from, const void* source, void* block, int64_t count) {
  if (is_small_float(from)) {
    const bool is_half = size_of(from) == 2;
    for (int64_t i = 0; i < count; ++i) {
      store(block, i, decode_small_float(from, is_half ? load<uint16_t>(source, i) : load<uint8_t>(source, i)));
    }
    return DType::Float32;
  }
  const int mask = (1 << bits_of(from)) - 1;
  const int sign = is_signed_integer(from) ? 1 << (bits_of(from) - 1) : 0;
  for (int64_t i = 0; i < count; ++i) store<int8_t>(block, i, ((load<uint8_t>(source, i) & mask) ^ sign) - sign);
  return DType::Int8;
}

constexpr int64_t kBlock = 128;

void convert_block(DType to, void* result, DType from, const void* source, int64_t count, Narrowing narrowing) {
  float decoded[kBlock];
  if (is_small_float(from) || is_small_integer(from)) {
    from = decode(from, source, decoded, count);
    source = decoded;
  }
  if (is_small_float(to)) {
    double wide[kBlock];
    direct_converter(DType::Float64, from)(wide, source, count);
    const size_t size = size_of(to);
    for (int64_t i = 0; i < count; ++i) {
      const uint16_t code = encode_small_float(to, wide[i], narrowing);
      size == 2 ? store(result, i, code) : store<uint8_t>(result, i, code);
    }
  } else if (is_small_integer(to)) {
    direct_converter(DType::UInt8, from)(result, source, count);
    const int mask = (1 << bits_of(to)) - 1;
    for (int64_t i = 0; i < count; ++i) static_cast<uint8_t*>(result)[i] &= mask;
  } else {
    direct_converter(to, from)(result, source, count);
  }
}

std::byte* element_at(const Tensor& tensor, int64_t index) { return tensor.data + index * size_of(tensor.dtype); }

}  // namespace

void convert_row(DType to, void* result, DType from, const void* source, int64_t count, Narrowing narrowing) {
  if (const Converter direct = direct_converter(to, from)) return direct(result, source, count);
  for (const DType dtype : {to, from}) {
    if (!is_float(dtype) && !is_integer(dtype) && dtype != DType::Bool) {
      fail("cannot convert {} to {}", name_of(from), name_of(to));
    }
  }
  for (int64_t done = 0; done < count; done += kBlock) {
    convert_block(to, static_cast<std::byte*>(result) + done * size_of(to), from,
                  static_cast<const std::byte*>(source) + done * size_of(from), std::min(kBlock, count - done),
                  narrowing);
  }
}

Tensor converted(const Tensor& tensor, DType to) {
  if (tensor.dtype == to) return tensor;
  Tensor result = Tensor::allocate(to, tensor.shape);
  convert_row(to, result.data, tensor.dtype, tensor.data, tensor.count());
  return result;
}

double element_as_double(const Tensor& tensor, int64_t index) {
  double value = 0;
  convert_row(DType::Float64, &value, tensor.dtype, element_at(tensor, index), 1);
  return value;
}

int64_t element_as_integer(const Tensor& tensor, int64_t index) {
  int64_t value = 0;
  convert_row(DType::Int64, &value, tensor.dtype, element_at(tensor, index), 1);
  return value;
}

void set_element(const Tensor& tensor, int64_t index, double value) {
  convert_row(tensor.dtype, element_at(tensor, index), DType::Float64, &value, 1);
}

void set_integer_element(const Tensor& tensor, int64_t index, int64_t value) {
  convert_row(tensor.dtype, element_at(tensor, index), DType::Int64, &value, 1);
}

}  // namespace ranvier
