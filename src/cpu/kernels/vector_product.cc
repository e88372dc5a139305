#include "cpu/kernels/vector_product.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/vector_product.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

// Up to kVectors vectors of c, as a weighted sum of the rows of b. Only the last may be partial.
template <int kVectors>
void sum_rows(const float* a, const float* b, int64_t stride, float* c, int64_t depth, int64_t last) {
  constexpr int kCopies = kVectors > 2 ? 2 : 4;  // of each sum, to hide the latency
  Vec sums[kCopies][kVectors];
  RANVIER_UNROLL
  for (int i = 0; i < kCopies * kVectors; ++i) sums[i / kVectors][i % kVectors] = zero();
  int64_t k = 0;
  for (; k + kCopies <= depth; k += kCopies) {
    RANVIER_UNROLL
    for (int i = 0; i < kCopies * kVectors; ++i) {
      const int copy = i / kVectors;
      const int v = i % kVectors;
      const float* from = b + (k + copy) * stride + v * kLanes;
      const Vec row = v + 1 < kVectors ? load(from) : load_first(from, last);
      sums[copy][v] = hn::MulAdd(splat(a[k + copy]), row, sums[copy][v]);
    }
  }
  RANVIER_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const int64_t lanes = v + 1 < kVectors ? kLanes : last;
    Vec sum = sums[0][v];
    RANVIER_UNROLL
    for (int copy = 1; copy < kCopies; ++copy) sum += sums[copy][v];
    for (int64_t i = k; i < depth; ++i)
      sum = hn::MulAdd(splat(a[i]), load_first(b + i * stride + v * kLanes, lanes), sum);
    store_first(sum, c + v * kLanes, lanes);
  }
}

// Lane i of the result is the sum of the lanes of parts[i].
template <int kCount>
HWY_INLINE Vec sum_each(const Vec* parts) {
  if constexpr (kCount == 1) {
    return parts[0];
  } else {
#if HWY_TARGET != HWY_SCALAR
    const Vec low = sum_each<kCount / 2>(parts);
    const Vec high = sum_each<kCount / 2>(parts + kCount / 2);
    return hn::ConcatEven(kFloats, high, low) + hn::ConcatOdd(kFloats, high, low);
#endif
  }
}

// The dot products of a with up to a vector's worth of columns. Spare lanes repeat the last column.
void dot_columns(const float* a, const float* b, int64_t stride, float* c, int64_t depth, int64_t columns) {
  Vec sums[kLanes];
  RANVIER_UNROLL
  for (int j = 0; j < kLanes; ++j) sums[j] = zero();
  for (int64_t k = 0; k < depth; k += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, depth - k);
    const Vec x = load_first(a + k, lanes);
    const float* column = b + k;
    RANVIER_UNROLL
    for (int j = 0; j < kLanes; ++j) {
      sums[j] = hn::MulAdd(x, load_first(column, lanes), sums[j]);
      if (j + 1 < columns) column += stride;
    }
  }
  store_first(sum_each<kLanes>(sums), c, columns);
}

float dot(const float* a, const float* b, int64_t depth) {
  Vec sum = zero();
  for (int64_t k = 0; k < depth; k += kLanes) {
    sum = hn::MulAdd(load_up_to(a + k, depth - k), load_up_to(b + k, depth - k), sum);
  }
  return sum_of(sum);
}

void vector_product(const float* a, const MatrixView& b, float* c, int64_t depth, int64_t columns) {
  if (columns == 1 && b.row_stride == 1) {
    *c = dot(a, b.data, depth);
  } else if (b.column_stride == 1 || columns == 1) {
    constexpr decltype(&sum_rows<1>) kByVectors[] = {sum_rows<1>, sum_rows<2>, sum_rows<3>, sum_rows<4>};
    for (int64_t j = 0; j < columns; j += 4 * kLanes) {
      const int64_t rest = std::min<int64_t>(4 * kLanes, columns - j) - 1;
      kByVectors[rest / kLanes](a, b.data + j, b.row_stride, c + j, depth, rest % kLanes + 1);
    }
  } else {
    for (int64_t j = 0; j < columns; j += kLanes) {
      dot_columns(a, b.from(0, j).data, b.column_stride, c + j, depth, std::min<int64_t>(kLanes, columns - j));
    }
  }
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(vector_product);

void multiply_vector(const float* a, const MatrixView& b, float* c, int64_t depth, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(vector_product)(a, b, c, depth, columns);
}

}  // namespace ranvier::cpu
#endif
