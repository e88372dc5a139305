// What NVRTC gives every kernel, for the host's compiler. It includes no system header, to compile quickly.
#pragma once

#include "thread_state.h"

namespace shim = ranvier::shim;

extern "C" {
[[gnu::visibility("hidden")]] extern char __bss_start[], _end[];
shim::LibraryState shim_library = {nullptr, __bss_start, _end};
}

template <class Parameter>
constexpr unsigned long shim_parameter_bytes(void (*)(Parameter)) {
  return sizeof(Parameter);
}

template <class Parameter>
void shim_enter(void (*kernel)(Parameter), const void* parameter) {
  kernel(*static_cast<const Parameter*>(parameter));
}

#define RANVIER_SHIM_EXPORT(name)                                                                            \
  extern "C" const shim::EntryPoint shim_entry_##name = {[](const void* bytes) { shim_enter(name, bytes); }, \
                                                         shim_parameter_bytes(name)};

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __grid_constant__
#define __shared__ static

#define threadIdx (shim_library.state->thread)
#define blockIdx (shim_library.state->block)
#define blockDim (shim_library.state->block_size)
#define gridDim (shim_library.state->grid_size)

using size_t = unsigned long;

extern "C" void cudaGraphSetConditional(unsigned long long handle, unsigned value) {
  shim_library.state->set_conditional(handle, value);
}

// ---- Barriers and warps

inline void __syncthreads(int line = __builtin_LINE()) { shim_library.state->meet_block(line); }

inline int shim_lane() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % shim::kWarpSize;
}

// What each lane of the warp has offered.
template <class T>
class ShimOffers {
 public:
  ShimOffers(const T& mine, int line) : offers_(shim_library.state->meet_warp(line, &mine, sizeof(T))) {}
  const T& operator[](int lane) const { return *reinterpret_cast<const T*>(offers_ + lane); }

 private:
  static_assert(sizeof(T) <= sizeof(shim::Offer));
  const shim::Offer* offers_;
};

template <class T>
T shim_shuffle(unsigned mask, T value, int from, int line) {
  if (mask != ~0U || blockDim.x * blockDim.y * blockDim.z % shim::kWarpSize != 0) {
    shim_library.state->fail("the shim shuffles only among whole warps");
  }
  return ShimOffers<T>(value, line)[from];
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int line = __builtin_LINE()) {
  return shim_shuffle(mask, value, shim_lane() ^ bits, line);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance, int line = __builtin_LINE()) {
  return shim_shuffle(mask, value, shim_lane() - (shim_lane() >= distance ? distance : 0), line);
}

// ---- Atomics, of the types that every GPU has them for. Only one thread runs at a time.

#define RANVIER_SHIM_ADD(T)            \
  inline T atomicAdd(T* at, T value) { \
    const T old = *at;                 \
    *at = old + value;                 \
    return old;                        \
  }
#define RANVIER_SHIM_SWAP(T)                       \
  inline T atomicCAS(T* at, T expected, T value) { \
    const T old = *at;                             \
    if (old == expected) *at = value;              \
    return old;                                    \
  }

RANVIER_SHIM_ADD(unsigned)
RANVIER_SHIM_ADD(unsigned long long)
RANVIER_SHIM_ADD(float)
RANVIER_SHIM_ADD(double)
RANVIER_SHIM_SWAP(int)
RANVIER_SHIM_SWAP(unsigned)
RANVIER_SHIM_SWAP(unsigned long long)

inline void __threadfence() {}
inline void __threadfence_system() {}

// ---- Arithmetic

#define RANVIER_SHIM_UNARY(name)                                \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define RANVIER_SHIM_BINARY(name)                                           \
  inline float name(float a, float b) { return __builtin_##name##f(a, b); } \
  inline double name(double a, double b) { return __builtin_##name(a, b); }

// clang-format off
RANVIER_SHIM_UNARY(fabs) RANVIER_SHIM_UNARY(floor) RANVIER_SHIM_UNARY(ceil) RANVIER_SHIM_UNARY(rint)
RANVIER_SHIM_UNARY(sqrt) RANVIER_SHIM_UNARY(exp) RANVIER_SHIM_UNARY(expm1) RANVIER_SHIM_UNARY(log)
RANVIER_SHIM_UNARY(log1p) RANVIER_SHIM_UNARY(erf) RANVIER_SHIM_UNARY(erfc)
RANVIER_SHIM_UNARY(sin) RANVIER_SHIM_UNARY(cos) RANVIER_SHIM_UNARY(tan)
RANVIER_SHIM_UNARY(asin) RANVIER_SHIM_UNARY(acos) RANVIER_SHIM_UNARY(atan)
RANVIER_SHIM_UNARY(sinh) RANVIER_SHIM_UNARY(cosh) RANVIER_SHIM_UNARY(tanh)
RANVIER_SHIM_UNARY(asinh) RANVIER_SHIM_UNARY(acosh) RANVIER_SHIM_UNARY(atanh)
RANVIER_SHIM_BINARY(fmod) RANVIER_SHIM_BINARY(pow) RANVIER_SHIM_BINARY(copysign)
RANVIER_SHIM_BINARY(fmin) RANVIER_SHIM_BINARY(fmax)
    // clang-format on

    inline float __expf(float x) {
  return __builtin_expf(x);
}
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32; }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
