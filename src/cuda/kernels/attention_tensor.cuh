// Attention of 16-bit floats on tensor cores. A warp has sixteen queries, whose scores go from one product to the next
// in its registers. Four lanes share a row of each 8x8 matrix: see machine.cuh.
#pragma once

#include "attention.cuh"

namespace ranvier::cuda::kernels {

template <class T>
DEVICE unsigned pair_of(float low, float high) {
  return narrow<T>(low).code | static_cast<unsigned>(narrow<T>(high).code) << 16;
}

// kDepth and kWidth are those of the keys and the values, rounded up to multiples of 16.
template <class T, class M, int kDepth, int kWidth>
DEVICE void attend_on_tensor_cores(const AttentionArguments& a) {
  using Eight = Pack<T, 8>;
  constexpr bool kBfloat = kSame<T, bfloat16>;
  constexpr int kKeys = kTensorQueries;
  static_assert(kTensorQueries == 16 * kAttentionThreads / kWarp);
  // An odd number of packs in a row puts the eight rows of a matrix on different banks.
  __shared__ Eight keys[kKeys][kDepth / 8 + 1];
  __shared__ Eight values[kKeys][kWidth / 8 + 1];
  const auto into = [](auto& tile) {
    return [&tile](int row, int pack, const Eight& loaded) { tile[row][pack] = loaded; };
  };
  const Head<T, M> head(a, kTensorQueries, kWidth);
  const int lane = threadIdx.x % kWarp;
  const int first_row = threadIdx.x / kWarp * 16;
  const int own_row = first_row + lane / 4;  // and the eighth after it
  const int own_column = lane % 4 * 2;

  unsigned queries[kDepth / 16][4];
  stage_tile<kTensorQueries, kDepth / 8>(head.q, a.row_strides[0], head.rows, a.depth, into(keys));
  __syncthreads();
#pragma unroll
  for (int d = 0; d < kDepth / 16; ++d)
    load_matrices<false>(queries[d], &keys[first_row + lane % 16][2 * d + lane / 16]);

  RunningSoftmax<T> softmax[2];
  float sums[kWidth / 8][4] = {};
  for (i64 first_key = 0; first_key < a.keys; first_key += kKeys) {
    __syncthreads();
    const i64 left = a.keys - first_key;
    stage_tile<kKeys, kDepth / 8>(head.k + first_key * a.row_strides[1], a.row_strides[1], left, a.depth, into(keys));
    stage_tile<kKeys, kWidth / 8>(head.v + first_key * a.row_strides[2], a.row_strides[2], left, a.width, into(values));
    __syncthreads();

    float scores[kKeys / 8][4] = {};
#pragma unroll
    for (int d = 0; d < kDepth / 16; ++d) {
#pragma unroll
      for (int key = 0; key < kKeys / 16; ++key) {
        unsigned b[4];
        load_matrices<false>(b, &keys[16 * key + lane / 16 * 8 + lane % 8][2 * d + lane / 8 % 2]);
        multiply_matrices<kBfloat>(scores[2 * key], queries[d], b[0], b[1]);
        multiply_matrices<kBfloat>(scores[2 * key + 1], queries[d], b[2], b[3]);
      }
    }

    const bool is_plain = head.mask == nullptr && left >= kKeys;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto for_each_score = [&](auto visit) {
#pragma unroll
        for (int i = 0; i < kKeys / 4; ++i) visit(scores[i / 2][2 * half + i % 2], i / 2 * 8 + own_column + i % 2);
      };
      if (is_plain) {
        for_each_score([&](float& score, int) { score *= head.scale; });
      } else {
        for_each_score([&](float& score, int key) { score = head.score(score, own_row + 8 * half, first_key + key); });
      }
      float peak = lowest<T>();
      for_each_score([&](float& score, int) { peak = fmax(peak, score); });
      const float factor = softmax[half].raise(across_warp(peak, 4, Max()));
      for_each_score([&](float& score, int) { score = softmax[half].weigh(score); });
#pragma unroll
      for (int i = 0; i < kWidth / 4; ++i) sums[i / 2][2 * half + i % 2] *= factor;
    }

#pragma unroll
    for (int key = 0; key < kKeys / 16; ++key) {
      const float(&low)[4] = scores[2 * key];
      const float(&high)[4] = scores[2 * key + 1];
      const unsigned weights[4] = {pair_of<T>(low[0], low[1]), pair_of<T>(low[2], low[3]), pair_of<T>(high[0], high[1]),
                                   pair_of<T>(high[2], high[3])};
#pragma unroll
      for (int column = 0; column < kWidth / 16; ++column) {
        unsigned b[4];
        load_matrices<true>(b, &values[16 * key + lane % 16][2 * column + lane / 16]);
        multiply_matrices<kBfloat>(sums[2 * column], weights, b[0], b[1]);
        multiply_matrices<kBfloat>(sums[2 * column + 1], weights, b[2], b[3]);
      }
    }
  }

  // The results pass through shared memory, so that they are stored in whole packs.
  __syncthreads();
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const float total = across_warp(softmax[half].total, 4, Sum());
#pragma unroll
    for (int i = 0; i < kWidth / 4; ++i) {
      values[own_row + 8 * half][i / 2].at[own_column + i % 2] = head.finish(sums[i / 2][2 * half + i % 2], total);
    }
  }
  __syncthreads();
#pragma unroll 1
  for (int i = threadIdx.x; i < head.rows * (kWidth / 8); i += kAttentionThreads) {
    const int row = i / (kWidth / 8);
    const int column = i % (kWidth / 8) * 8;
    if (column >= head.columns) continue;
    store_pack(head.result + row * a.row_strides[4] + column, 1, count_within<8>(column, head.columns),
               values[row][column / 8]);
  }
}

}  // namespace ranvier::cuda::kernels
