// The products that cuBLASLt does not take, and those so small that a call to it would cost more.
#pragma once

#include "block.cuh"
#include "finish.cuh"

namespace ranvier::cuda::kernels {

// Where a block works.
template <class T>
struct ProductTile {
  DEVICE ProductTile(const MatMulArguments& arguments, int rows, int columns) {
    i64 matrix = blockIdx.x;
    column = peel(matrix, arguments.column_tiles) * columns;
    row = peel(matrix, arguments.row_tiles) * rows;
    result_row = matrix * arguments.rows + row;
    const Offsets<2> start = locate(arguments.matrices, matrix);
    a = resolve<const T>(arguments.a) + start.of[0] + row * arguments.a_row_stride;
    b = resolve<const T>(arguments.b) + start.of[1] + column * arguments.b_column_stride;
  }

  i64 row;
  i64 column;
  i64 result_row;
  const T* a;
  const T* b;
};

// Any type and any strides. A thread makes 4x4 of a tile.
template <class T>
DEVICE void multiply_tiles(const MatMulArguments& a) {
  using W = Wide<T>;
  constexpr int kDepth = 16;
  constexpr int kShare = 4;
  constexpr int kSide = kProductTile / kShare;
  static_assert(kSide * kSide == kThreads);
  __shared__ Pack<W, kShare> panels[2][kDepth][kSide + 1];
  const ProductTile<T> tile(a, kProductTile, kProductTile);
  const int rows = count_within<kProductTile>(tile.row, a.rows);
  const int columns = count_within<kProductTile>(tile.column, a.finish.columns);

  const auto stage = [&](auto& panel, const T* from, i64 line_stride, int lines, i64 depth_stride, i64 done) {
#pragma unroll
    for (int pass = 0; pass < kDepth * kProductTile / kThreads; ++pass) {
      // Adjacent threads follow whichever axis is adjacent in memory.
      const int i = pass * kThreads + threadIdx.x;
      const int k = depth_stride == 1 ? i % kDepth : i / kProductTile;
      const int line = depth_stride == 1 ? i / kDepth : i % kProductTile;
      const bool is_inside = line < lines && done + k < a.depth;
      panel[k][line / kShare].at[line % kShare] =
          is_inside ? widen(from[line * line_stride + (done + k) * depth_stride]) : W(0);
    }
  };

  const int row = threadIdx.x / kSide;
  const int column = threadIdx.x % kSide;
  W sums[kShare][kShare] = {};
  for (i64 done = 0; done < a.depth; done += kDepth) {
    stage(panels[0], tile.a, a.a_row_stride, rows, a.a_depth_stride, done);
    stage(panels[1], tile.b, a.b_column_stride, columns, a.b_depth_stride, done);
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < kDepth; ++k) {
      const Pack<W, kShare> left = panels[0][k][row];
      const Pack<W, kShare> right = panels[1][k][column];
#pragma unroll
      for (int i = 0; i < kShare * kShare; ++i) {
        W& sum = sums[i / kShare][i % kShare];
        sum = add_of(sum, mul_of(left.at[i / kShare], right.at[i % kShare]));
      }
    }
    __syncthreads();
  }
  if (column * kShare >= columns) return;
#pragma unroll 1
  for (int i = 0; i < kShare && row * kShare + i < rows; ++i) {
    store_finished<T>(a.finish, tile.result_row + row * kShare + i, tile.column + column * kShare, sums[0]);
    // The rows move up, since registers cannot be indexed and the epilogue is too long to repeat.
#pragma unroll
    for (int j = 0; j < (kShare - 1) * kShare; ++j) sums[j / kShare][j % kShare] = sums[j / kShare + 1][j % kShare];
  }
}

// Reading b is all the work here, so the threads of a block divide its depth. Its rows are aligned packs of kWidth.
template <class T, int kWidth>
DEVICE void multiply_few_rows(const MatMulArguments& a) {
  using W = Wide<T>;
  constexpr int kParts = kThreads / kColumnLanes;
  constexpr int kColumns = kColumnLanes * kWidth;
  __shared__ W of_warps[kThreads / kWarp][kFewRows][kColumns];
  const ProductTile<T> tile(a, kFewRows, kColumns);
  const int rows = count_within<kFewRows>(tile.row, a.rows);
  const int columns = count_within<kColumns>(tile.column, a.finish.columns);
  const int first = threadIdx.x % kColumnLanes * kWidth;

  W sums[kFewRows][kWidth] = {};
  const i64 depth = first < columns ? a.depth : 0;
#pragma unroll 4
  for (i64 k = threadIdx.x / kColumnLanes; k < depth; k += kParts) {
    const Pack<T, kWidth> right = load_aligned<kWidth>(tile.b + k * a.b_depth_stride + first * a.b_column_stride);
#pragma unroll
    for (int row = 0; row < kFewRows; ++row) {
      const W left = row < rows ? widen(tile.a[row * a.a_row_stride + k * a.a_depth_stride]) : W(0);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) sums[row][i] = add_of(sums[row][i], mul_of(left, widen(right.at[i])));
    }
  }
#pragma unroll
  for (int row = 0; row < kFewRows; ++row) {
    if (row >= rows) break;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      W sum = sums[row][i];
#pragma unroll
      for (int distance = kColumnLanes; distance < kWarp; distance *= 2) {
        sum = add_of(sum, __shfl_xor_sync(kAllLanes, sum, distance));
      }
      if (threadIdx.x % kWarp < kColumnLanes) of_warps[threadIdx.x / kWarp][row][first + i] = sum;
    }
  }
  __syncthreads();
  static_assert(kFewRows * kColumns <= kThreads);
  const int row = threadIdx.x / kColumns;
  const int column = threadIdx.x % kColumns;
  if (row >= rows || column >= columns) return;
  W total[1] = {};
#pragma unroll
  for (int warp = 0; warp < kThreads / kWarp; ++warp) total[0] = add_of(total[0], of_warps[warp][row][column]);
  store_finished<T>(a.finish, tile.result_row + row, tile.column + column, total);
}

}  // namespace ranvier::cuda::kernels
