// Copies between strided views, whatever their element type.
#pragma once

#include "access.cuh"

namespace ranvier::cuda::kernels {

DEVICE void copy(const CopyArguments& a) {
  if (thread_index() >= a.units) return;
  const Offsets<2> at = locate(a.space, thread_index());
  move_unit(a.to, at.of[1], a.from, at.of[0], a.unit_bytes);
}

// A tile passes through shared memory, so that both the reads and the writes of a warp are adjacent.
DEVICE void transpose(const TransposeArguments& a) {
  constexpr int kTile = kTransposeTile;
  constexpr int kPasses = kTile * kTile / kThreads;
  __shared__ u64 room[kTile * (kTile + 1)];
  i64 matrix = blockIdx.x;
  const i64 first_column = peel(matrix, a.column_tiles) * kTile;
  const i64 first_row = peel(matrix, a.row_tiles) * kTile;
  const Offsets<2> start = locate(a.matrices, matrix);
  const int rows = count_within<kTile>(first_row, a.rows);
  const int columns = count_within<kTile>(first_column, a.columns);
  const auto offset = [&](int side, int row, int column) {
    return start.of[side] + (first_row + row) * a.row_strides[side] + (first_column + column) * a.column_strides[side];
  };
  const int along = threadIdx.x % kTile;
  with_unit(a.unit_bytes, [&](auto unit) {
    using Unit = decltype(unit);
    if constexpr (sizeof(Unit) <= sizeof(u64)) {
      auto* tile = reinterpret_cast<Unit(*)[kTile + 1]>(room);
      const Unit* from = resolve<const Unit>(a.from);
      Unit* to = resolve<Unit>(a.to);
      Unit held[kPasses];
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) {
        const int row = threadIdx.x / kTile + pass * (kTile / kPasses);
        held[pass] = row < rows && along < columns ? from[offset(0, row, along)] : 0;
      }
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass)
        tile[threadIdx.x / kTile + pass * (kTile / kPasses)][along] = held[pass];
      __syncthreads();
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) {
        const int column = threadIdx.x / kTile + pass * (kTile / kPasses);
        if (along < rows && column < columns) to[offset(1, along, column)] = tile[along][column];
      }
    }
  });
}

DEVICE void iota(const IotaArguments& a) {
  if (thread_index() < a.count) resolve<i64>(a.result)[thread_index()] = thread_index();
}

}  // namespace ranvier::cuda::kernels
