#include "cpu/kernels/byte_product.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/byte_product.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

#if RANVIER_X86_VECTORS

using Words = hn::Vec<Integers>;

constexpr int kMostRows = 6;
constexpr int kVectors = kRegisters / 8;
constexpr int kWidth = kVectors * kLanes;

// A's bytes are unsigned and B's signed. In groups of two they take 16 bits each, since the instruction for pairs of
// bytes saturates.
template <int kGroup>
HWY_INLINE void add_products(Words a, Words b, Words& sums) {
  if constexpr (kGroup == 4) {
    // Highway has this only in a target of its own, for which every kernel would be compiled again.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  } else {
    const hn::Repartition<int16_t, Integers> halves;
    Words unused = hn::Zero(kIntegers);
    sums = hn::ReorderWidenMulAccumulate(kIntegers, hn::BitCast(halves, a), hn::BitCast(halves, b), sums, unused);
  }
}

template <int kGroup>
void pack_row(const float* row, int64_t depth, int32_t* packed) {
  using Element = std::conditional_t<kGroup == 4, uint8_t, int16_t>;
  const hn::Rebind<Element, Integers> narrow;
  const int64_t whole = depth / kLanes * kLanes;
  Vec lows = splat(row[0]);
  for (int64_t k = 0; k < whole; k += kLanes) lows = hn::Min(lows, load(row + k));
  float low = hn::GetLane(hn::MinOfLanes(kFloats, lows));
  for (int64_t k = whole; k < depth; ++k) low = std::min(low, row[k]);

  auto* elements = reinterpret_cast<Element*>(packed);
  Words sums = hn::Zero(kIntegers);
  for (int64_t k = 0; k < whole; k += kLanes) {
    const Words bytes = hn::ConvertTo(kIntegers, load(row + k) - splat(low));
    sums += bytes;
    hn::StoreU(hn::DemoteTo(narrow, bytes), narrow, elements + k);
  }
  int32_t sum = hn::GetLane(hn::SumOfLanes(kIntegers, sums));
  const int64_t words = (depth + kGroup - 1) / kGroup;
  for (int64_t k = whole; k < words * kGroup; ++k) {
    const auto byte = static_cast<Element>(k < depth ? row[k] - low : 0);
    std::memcpy(elements + k, &byte, sizeof(byte));
    sum += byte;
  }
  packed[words] = static_cast<int32_t>(low);
  packed[words + 1] = sum;
}

template <int kGroup, int kRows>
void multiply(const int32_t* a, const int32_t* panel, int64_t words, float* c, const int64_t* c_rows, int64_t rows,
              int64_t columns) {
  const int64_t pitch = words + ByteProduct::kExtraWords;
  for (; rows >= kRows; rows -= kRows, a += kRows * pitch, c_rows += kRows) {
    Words sums[kRows][kVectors];
    RANVIER_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(kIntegers);
    for (int64_t k = 0; k < words; ++k) {
      Words b[kVectors];
      RANVIER_UNROLL
      for (int v = 0; v < kVectors; ++v) b[v] = hn::LoadU(kIntegers, panel + k * kWidth + v * kLanes);
      RANVIER_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Words x = hn::Set(kIntegers, a[r * pitch + k]);
        RANVIER_UNROLL
        for (int v = 0; v < kVectors; ++v) add_products<kGroup>(x, b[v], sums[r][v]);
      }
    }
    // The extra words of both make up for the offsets.
    RANVIER_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      const int r = i / kVectors;
      const int column = i % kVectors * kLanes;
      Words sum = sums[r][i % kVectors];
      RANVIER_UNROLL
      for (int extra = 0; extra < ByteProduct::kExtraWords; ++extra) {
        const int64_t k = words + extra;
        sum += hn::Set(kIntegers, a[r * pitch + k]) * hn::LoadU(kIntegers, panel + k * kWidth + column);
      }
      if (column < columns) store_up_to(hn::ConvertTo(kFloats, sum), c + c_rows[r] + column, columns - column);
    }
  }
  if constexpr (kRows > 1) {
    if (rows > 0) multiply<kGroup, kRows - 1>(a, panel, words, c, c_rows, rows, columns);
  }
}

template <int kGroup>
constexpr ByteProduct kProduct{kGroup, kWidth, pack_row<kGroup>, multiply<kGroup, kMostRows>};

const ByteProduct* target_byte_product() {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni")) return &kProduct<4>;
#endif
  return &kProduct<2>;
}

#else

const ByteProduct* target_byte_product() { return nullptr; }

#endif

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(target_byte_product);

const ByteProduct* machine_byte_product() { return HWY_DYNAMIC_DISPATCH(target_byte_product)(); }

}  // namespace ranvier::cpu
#endif
