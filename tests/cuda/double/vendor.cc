#include "cuda/double/vendor.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "base/small_floats.h"
#include "cuda/double/driver.h"

namespace ranvier::cuda_double {
namespace {

size_t bytes_of(Number type) {
  return type == Number::Float64 ? 8 : type == Number::Float32 || type == Number::Tf32 ? 4 : 2;
}

// To the nearest number with this many bits fewer.
uint32_t rounded_bits(float value, int dropped) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t carry = std::isnan(value) ? 0 : (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
  return (bits + carry) >> dropped << dropped;
}

}  // namespace

void* vendor_symbol(const char* library, const char* name) {
  void* handle = dlopen(fmt::format("{}/{}", RANVIER_VENDOR_FOLDER, library).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* symbol = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (symbol == nullptr) violation(dlerror());
  return symbol;
}

Numbers::Numbers(Number type, const void* data, int64_t count, int64_t alignment, const char* what)
    : type_(type), data_(const_cast<void*>(data)) {
  if (reinterpret_cast<uintptr_t>(data) % alignment != 0) {
    violation(fmt::format("{} at {} was said to be aligned to {} bytes", what, data, alignment));
  }
  require_device_memory(data, count * bytes_of(type), what);
}

double Numbers::get(int64_t index) const {
  switch (type_) {
    case Number::Float16: return decode_small_float(DType::Float16, static_cast<const uint16_t*>(data_)[index]);
    case Number::BFloat16: return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(data_)[index]} << 16);
    case Number::Float32: return static_cast<const float*>(data_)[index];
    case Number::Tf32: return std::bit_cast<float>(rounded_bits(static_cast<const float*>(data_)[index], 13));
    case Number::Float64: break;
  }
  return static_cast<const double*>(data_)[index];
}

void Numbers::set(int64_t index, double value) const {
  switch (type_) {
    case Number::Float16: static_cast<uint16_t*>(data_)[index] = encode_small_float(DType::Float16, value); return;
    case Number::BFloat16:
      static_cast<uint16_t*>(data_)[index] = rounded_bits(static_cast<float>(value), 16) >> 16;
      return;
    case Number::Float64: static_cast<double*>(data_)[index] = value; return;
    default: static_cast<float*>(data_)[index] = static_cast<float>(value);
  }
}

void count_call(const char* name) {
  const std::lock_guard lock(big_lock());
  ++counter(name);
}

double dot(const double* a, const double* b, int64_t count) {
  // Several sums, so that whole models take seconds and not minutes.
  double sums[4] = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    sums[0] += a[i] * b[i];
    sums[1] += a[i + 1] * b[i + 1];
    sums[2] += a[i + 2] * b[i + 2];
    sums[3] += a[i + 3] * b[i + 3];
  }
  for (; i < count; ++i) sums[0] += a[i] * b[i];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

void use_workspace(void* workspace, size_t bytes) {
  if (bytes == 0) return;
  if (reinterpret_cast<uintptr_t>(workspace) % 256 != 0) violation("a workspace must be aligned to 256 bytes");
  require_device_memory(workspace, bytes, "a workspace");
  std::memset(workspace, 0xff, bytes);
}

}  // namespace ranvier::cuda_double
