// All that is written in PTX. The tests' thread shim has a file of this name in its place, so others include it with
// <>.
#pragma once

namespace ranvier::cuda::kernels {

__device__ __forceinline__ float half_to_float(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

__device__ __forceinline__ unsigned short float_to_half(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

__device__ __forceinline__ unsigned short float_to_bfloat(float x) {
#if __CUDA_ARCH__ >= 800
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
#else
  const unsigned bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

// Two or four aligned words of global memory, in one instruction. Written in C++, an access is split up again where the
// compiler finds that its first word is common to the other side of a branch.
template <int kWords>
__device__ __forceinline__ void load_words(unsigned (&words)[kWords], const void* from) {
  const size_t address = __cvta_generic_to_global(from);
  if constexpr (kWords == 2) {
    asm volatile("ld.global.v2.b32 {%0, %1}, [%2];" : "=r"(words[0]), "=r"(words[1]) : "l"(address));
  } else {
    asm volatile("ld.global.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(address));
  }
}

template <int kWords>
__device__ __forceinline__ void store_words(void* to, const unsigned (&words)[kWords]) {
  const size_t address = __cvta_generic_to_global(to);
  if constexpr (kWords == 2) {
    asm volatile("st.global.v2.b32 [%0], {%1, %2};" : : "l"(address), "r"(words[0]), "r"(words[1]) : "memory");
  } else {
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
  }
}

// atomicCAS for one or two bytes, through the word that holds them.
template <class Bits>
__device__ __forceinline__ Bits swap_narrow_if(Bits* at, Bits expected, Bits value) {
  const unsigned place = reinterpret_cast<size_t>(at) % 4;
  auto* word = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(at) - place);
  const unsigned change = static_cast<unsigned>(expected ^ value) << 8 * place;
  for (unsigned old = atomicOr(word, 0U);;) {
    const auto found = static_cast<Bits>(old >> 8 * place);
    if (found != expected) return found;
    const unsigned seen = atomicCAS(word, old, old ^ change);
    if (seen == old) return found;
    old = seen;
  }
}

// A warp loads four 8x8 matrices of 16-bit elements from shared memory. Lane 8 * i + r names row r of matrix i, and
// lane 4 * r + c gets elements 2 * c and 2 * c + 1 of row r of each matrix, or of its transpose.
template <bool kTransposed>
__device__ __forceinline__ void load_matrices(unsigned (&matrices)[4], const void* row) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
                 : "r"(address)
                 : "memory");
  }
}

// A warp adds a [16, 16] times b [16, 8] to sums [16, 8]. Lane 4 * r + c holds columns 2 * c and 2 * c + 1 of rows r
// and r + 8 of the sums. `a` is four 8x8 matrices as above: upper left, lower left, upper right, lower right. `b` is
// the transposes of its upper and lower half. Turing has this for float16 only.
template <bool kBfloat>
__device__ __forceinline__ void multiply_matrices(float (&sums)[4], const unsigned (&a)[4], unsigned b_low,
                                                  unsigned b_high) {
#if __CUDA_ARCH__ >= 800
  if constexpr (kBfloat) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
  } else {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
  }
#else
  if constexpr (kBfloat) __trap();
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b_low : b_high));
  }
#endif
}

}  // namespace ranvier::cuda::kernels
