// Attention in one kernel: the keys go by in tiles, and the softmax is rescaled as its peak rises, so that the scores
// are never stored. Scores and sums are float32 or wider. T is the element type, and M the mask's.
#pragma once

#include "access.cuh"
#include "block.cuh"

namespace ranvier::cuda::kernels {

// The queries and the columns of the values that a block works on. Rows count from its first query.
template <class T, class M>
struct Head {
  using W = Wide<T>;

  DEVICE Head(const AttentionArguments& arguments, int query_tile, int width_tile) : a(arguments) {
    i64 head = blockIdx.x;
    const i64 query = peel(head, a.query_tiles) * query_tile;
    const i64 column = peel(head, a.width_tiles) * width_tile;
    const Offsets<5> start = locate(a.heads, head);
    rows = static_cast<int>(min_of<i64>(a.queries - query, query_tile));
    columns = static_cast<int>(min_of<i64>(a.width - column, width_tile));
    q = resolve<const T>(a.q) + start.of[0] + query * a.row_strides[0];
    k = resolve<const T>(a.k) + start.of[1];
    v = resolve<const T>(a.v) + start.of[2] + column;
    mask = is_null(a.mask) ? nullptr : resolve<const M>(a.mask) + start.of[3] + query * a.row_strides[3];
    result = resolve<T>(a.result) + start.of[4] + query * a.row_strides[4] + column;
    scale = static_cast<W>(a.scale);
  }

  // Beyond the last key it is minus infinity.
  DEVICE W score(W product, int row, i64 key) const {
    const bool is_masked = mask != nullptr && row < rows && key < a.keys;
    const W added = is_masked ? widen(mask[row * a.row_strides[3] + key * a.mask_key_stride]) : W(0);
    return key < a.keys ? product * scale + added : lowest<T>();
  }

  // The total is 0 where every key is masked by minus infinity.
  DEVICE T finish(W sum, W total) const {
    if (total > 0) return narrow<T>(sum * (1 / total));
    return narrow<T>(a.zeroes_nan_rows || a.keys == 0 ? W(0) : W(not_a_number()));
  }

  const AttentionArguments& a;
  int rows;
  int columns;
  const T* q;
  const T* k;
  const T* v;
  const M* mask;
  T* result;
  W scale;
};

// The softmax of one query so far. Its total may be a thread's share.
template <class T>
struct RunningSoftmax {
  using W = Wide<T>;

  // Gives the factor for what was summed under the old peak.
  DEVICE W raise(W tile_peak) {
    const W old = peak;
    peak = fmax(peak, tile_peak);
    const W factor = exp_for<T>(old - base());
    total *= factor;
    return factor;
  }

  DEVICE W weigh(W score) {
    const W weight = exp_for<T>(score - base());
    total += weight;
    return weight;
  }

  DEVICE W base() const { return peak == lowest<T>() ? W(0) : peak; }

  W peak = lowest<T>();
  W total = 0;
};

// Copies part of a matrix into a tile of packs, and fills the rest with zeros.
template <int kRows, int kPacks, class T, class Store>
DEVICE void stage_tile(const T* from, i64 row_stride, i64 rows, i64 columns, Store store) {
  constexpr int kWidth = kPackBytes / sizeof(T) < 4 ? 4 : kWidthOf<T>;
  constexpr int kPasses = (kRows * kPacks + kAttentionThreads - 1) / kAttentionThreads;
  const bool is_aligned = is_whole_pack<kWidth>(from, 1, kWidth) && row_stride % kWidth == 0 &&
                          (columns >= kPacks * kWidth || columns % kWidth == 0);
  const auto row_of = [](int pass) { return static_cast<int>(pass * kAttentionThreads + threadIdx.x) / kPacks; };
  const auto pack_in = [](int pass) { return static_cast<int>(pass * kAttentionThreads + threadIdx.x) % kPacks; };
  const auto is_inside = [&](int pass) {
    return row_of(pass) < min_of<i64>(rows, kRows) && pack_in(pass) * kWidth < columns;
  };
  const auto source = [&](int pass) { return from + row_of(pass) * row_stride + pack_in(pass) * kWidth; };
  if (is_aligned) {
    // All loads are under way before the first is stored.
    Pack<T, kWidth> packs[kPasses] = {};
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      if (is_inside(pass)) packs[pass] = load_aligned<kWidth>(source(pass));
    }
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      if (row_of(pass) < kRows) store(row_of(pass), pack_in(pass), packs[pass]);
    }
    return;
  }
#pragma unroll 1
  for (int pass = 0; pass < kPasses && row_of(pass) < kRows; ++pass) {
    const int count = is_inside(pass) ? count_within<kWidth>(pack_in(pass) * kWidth, columns) : 0;
    store(row_of(pass), pack_in(pass), pack_of<T, kWidth>([&](int i) { return i < count ? source(pass)[i] : T{}; }));
  }
}

// Any depth and width, without tensor cores. Sixteen threads share four queries.
template <class T, class M>
DEVICE void attend_tiles(const AttentionArguments& a) {
  using W = Wide<T>;
  using Four = Pack<W, 4>;
  constexpr int kLanes = 16;
  constexpr int kRows = kTiledQueries * kLanes / kAttentionThreads;
  constexpr int kKeys = sizeof(W) == 8 ? 32 : 64;
  constexpr int kOwnKeys = kKeys / kLanes;
  constexpr int kDepth = 32;
  constexpr int kLoaded = sizeof(T) > 4 ? 4 : kWidthOf<T>;
  static_assert(kAttentionWidth == 4 * kLanes);
  // One more pack in a row keeps those who read a column off each other's banks.
  __shared__ Four queries[kTiledQueries][kDepth / 4 + 1];
  __shared__ Four keys[kKeys][kDepth / 4 + 1];
  __shared__ Four weights[kTiledQueries][kKeys / 4 + 1];
  __shared__ Four values[kKeys][kLanes];
  const auto into = [](auto& tile) {
    return [&tile](int row, int pack, const Pack<T, kLoaded>& loaded) {
#pragma unroll
      for (int part = 0; part < kLoaded / 4; ++part) {
        tile[row][pack * kLoaded / 4 + part] = pack_of<W, 4>([&](int i) { return widen(loaded.at[4 * part + i]); });
      }
    };
  };
  const Head<T, M> head(a, kTiledQueries, kAttentionWidth);
  const int lane = threadIdx.x % kLanes;
  const int first_row = threadIdx.x / kLanes * kRows;

  RunningSoftmax<T> softmax[kRows];
  W sums[kRows][4] = {};
  for (i64 first_key = 0; first_key < a.keys; first_key += kKeys) {
    W scores[kRows][kOwnKeys] = {};
    for (i64 done = 0; done < a.depth; done += kDepth) {
      stage_tile<kTiledQueries, kDepth / kLoaded>(head.q + done, a.row_strides[0], head.rows, a.depth - done,
                                                  into(queries));
      stage_tile<kKeys, kDepth / kLoaded>(head.k + first_key * a.row_strides[1] + done, a.row_strides[1],
                                          a.keys - first_key, a.depth - done, into(keys));
      __syncthreads();
#pragma unroll 2
      for (int d = 0; d < kDepth / 4; ++d) {
#pragma unroll
        for (int i = 0; i < kRows * kOwnKeys; ++i) {
          const Four query = queries[first_row + i / kOwnKeys][d];
          const Four key = keys[i % kOwnKeys * kLanes + lane][d];
#pragma unroll
          for (int j = 0; j < 4; ++j) scores[i / kOwnKeys][i % kOwnKeys] += query.at[j] * key.at[j];
        }
      }
      __syncthreads();
    }
    stage_tile<kKeys, kAttentionWidth / kLoaded>(head.v + first_key * a.row_strides[2], a.row_strides[2],
                                                 a.keys - first_key, head.columns, into(values));
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      W peak = lowest<T>();
#pragma unroll
      for (int i = 0; i < kOwnKeys; ++i) {
        scores[row][i] = head.score(scores[row][i], first_row + row, first_key + i * kLanes + lane);
        peak = fmax(peak, scores[row][i]);
      }
      const W factor = softmax[row].raise(across_warp(peak, kLanes, Max()));
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[row][j] *= factor;
#pragma unroll
      for (int i = 0; i < kOwnKeys; ++i) {
        weights[first_row + row][(i * kLanes + lane) / 4].at[lane % 4] = softmax[row].weigh(scores[row][i]);
      }
    }
    __syncthreads();
#pragma unroll 2
    for (int key = 0; key < kKeys; key += 4) {
#pragma unroll
      for (int i = 0; i < kRows * 4; ++i) {
        const Four weight = weights[first_row + i / 4][key / 4];
        const Four value = values[key + i % 4][lane];
#pragma unroll
        for (int j = 0; j < 4; ++j) sums[i / 4][j] += weight.at[i % 4] * value.at[j];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    const W total = across_warp(softmax[row].total, kLanes, Sum());
    if (first_row + row >= head.rows || 4 * lane >= head.columns) continue;
    store_pack(head.result + (first_row + row) * a.row_strides[4] + 4 * lane, 1,
               count_within<4>(4 * lane, head.columns),
               pack_of<T, 4>([&](int j) { return head.finish(sums[row][j], total); }));
  }
}

// A block for one query, as in decoding, where reading the keys and values is all the work.
template <class T, class M>
DEVICE void attend_query(const AttentionArguments& a) {
  using W = Wide<T>;
  constexpr int kWidth = kWidthOf<T>;
  constexpr int kLanes = kAttentionWidth / kWidth;  // that share a value
  constexpr int kParts = kThreads / kLanes;
  __shared__ W weights[kThreads];
  __shared__ W of_parts[kParts][kAttentionWidth];
  const Head<T, M> head(a, 1, kAttentionWidth);
  const int column = threadIdx.x % kLanes * kWidth;
  const int part = threadIdx.x / kLanes;

  RunningSoftmax<T> softmax;
  W sums[kWidth] = {};
  for (i64 first_key = 0; first_key < a.keys; first_key += kThreads) {
    const i64 key = first_key + threadIdx.x;
    W product = 0;
#pragma unroll 2
    for (i64 d = 0; d < a.depth && key < a.keys; d += kWidth) {
      const int count = count_within<kWidth>(d, a.depth);
      const Pack<T, kWidth> left = load_pack<kWidth>(head.q + d, 1, count);
      const Pack<T, kWidth> right = load_pack<kWidth>(head.k + key * a.row_strides[1] + d, 1, count);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) product += widen(left.at[i]) * widen(right.at[i]);
    }
    const W score = head.score(product, 0, key);
    // The barriers of `across` also keep the last tile's weights until all have read them.
    const W factor = softmax.raise(across(score, kThreads, Max()));
    weights[threadIdx.x] = softmax.weigh(score);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kWidth; ++i) sums[i] *= factor;
    const int keys = column < head.columns ? count_within<kThreads>(first_key, a.keys) : 0;
#pragma unroll 2
    for (int j = part; j < keys; j += kParts) {
      const T* first = head.v + (first_key + j) * a.row_strides[2] + column;
      const Pack<T, kWidth> value = load_pack<kWidth>(first, 1, count_within<kWidth>(column, head.columns));
#pragma unroll
      for (int i = 0; i < kWidth; ++i) sums[i] += weights[j] * widen(value.at[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < kWidth; ++i) of_parts[part][column + i] = sums[i];
  const W total = across(softmax.total, kThreads, Sum());
  if (threadIdx.x >= head.columns) return;
  W sum = 0;
  for (int i = 0; i < kParts; ++i) sum += of_parts[i][threadIdx.x];
  head.result[threadIdx.x] = head.finish(sum, total);
}

}  // namespace ranvier::cuda::kernels
