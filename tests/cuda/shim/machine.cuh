// Stands in for src/cuda/kernels/machine.cuh, and follows the layouts in NVIDIA's PTX manual.
#pragma once

namespace ranvier::cuda::kernels {

inline float half_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short float_to_half(float x) { return __builtin_bit_cast(unsigned short, static_cast<_Float16>(x)); }

inline unsigned short float_to_bfloat(float x) {
  const unsigned bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <int kWords>
struct alignas(4 * kWords) AlignedWords {
  unsigned at[kWords];
};

template <int kWords>
void load_words(unsigned (&words)[kWords], const void* from) {
  for (int i = 0; i < kWords; ++i) words[i] = static_cast<const AlignedWords<kWords>*>(from)->at[i];
}

template <int kWords>
void store_words(void* to, const unsigned (&words)[kWords]) {
  for (int i = 0; i < kWords; ++i) static_cast<AlignedWords<kWords>*>(to)->at[i] = words[i];
}

template <class Bits>
Bits swap_narrow_if(Bits* at, Bits expected, Bits value) {
  const Bits old = *at;
  if (old == expected) *at = value;
  return old;
}

template <bool kTransposed>
void load_matrices(unsigned (&matrices)[4], const void* row) {
  if (reinterpret_cast<size_t>(row) % 16 != 0) shim_library.state->fail("ldmatrix needs rows of 16 aligned bytes");
  struct Row {
    unsigned short at[8];
  };
  const ShimOffers<Row> rows(*static_cast<const Row*>(row), __LINE__);
  const int group = shim_lane() / 4;
  const int pair = shim_lane() % 4 * 2;
  for (int i = 0; i < 4; ++i) {
    const auto element = [&](int column) -> unsigned {
      return kTransposed ? rows[8 * i + column].at[group] : rows[8 * i + group].at[column];
    };
    matrices[i] = element(pair) | element(pair + 1) << 16;
  }
}

template <bool kBfloat>
void multiply_matrices(float (&sums)[4], const unsigned (&a)[4], unsigned b_low, unsigned b_high) {
  struct Fragments {
    unsigned a[4];
    unsigned b[2];
  };
  const ShimOffers<Fragments> lanes({{a[0], a[1], a[2], a[3]}, {b_low, b_high}}, __LINE__);
  const auto number = [](unsigned pair, int k) {
    const unsigned short bits = pair >> k % 2 * 16;
    return kBfloat ? __uint_as_float(static_cast<unsigned>(bits) << 16) : half_to_float(bits);
  };
  for (int i = 0; i < 4; ++i) {
    const int row = shim_lane() / 4 + i / 2 * 8;
    const int column = shim_lane() % 4 * 2 + i % 2;
    for (int k = 0; k < 16; ++k) {
      sums[i] += number(lanes[row % 8 * 4 + k % 8 / 2].a[row / 8 + k / 8 * 2], k) *
                 number(lanes[column * 4 + k % 8 / 2].b[k / 8], k);
    }
  }
}

}  // namespace ranvier::cuda::kernels

// The shim names a kernel without its namespace, as the driver does.
using namespace ranvier::cuda::kernels;
