// What the threads of a block do together. Every thread must make these calls, and a block is whole warps.
#pragma once

#include "functions.cuh"

namespace ranvier::cuda::kernels {

inline constexpr unsigned kAllLanes = ~0U;

// clang-format off
struct Sum { template <class W> DEVICE W operator()(W a, W b) const { return add_of(a, b); } };
struct Product { template <class W> DEVICE W operator()(W a, W b) const { return mul_of(a, b); } };
struct Min { template <class W> DEVICE W operator()(W a, W b) const { return min_of(a, b); } };
struct Max { template <class W> DEVICE W operator()(W a, W b) const { return max_of(a, b); } };
// clang-format on

// Gives each thread the combination over its `lanes` neighbours, a power of two that is at most a warp.
template <class W, class Combine>
DEVICE W across_warp(W value, int lanes, Combine combine) {
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    if (distance < lanes) value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

// Likewise for up to a block.
template <class W, class Combine>
DEVICE W across(W value, int lanes, Combine combine) {
  __shared__ W of_warps[kMostThreads / kWarp];
  value = across_warp(value, lanes, combine);
  if (lanes <= kWarp) return value;
  const int warp = threadIdx.x / kWarp;
  const int warps = lanes / kWarp;
  if (threadIdx.x % kWarp == 0) of_warps[warp] = value;
  __syncthreads();
  value = of_warps[(warp & -warps) + (threadIdx.x & (warps - 1))];
  __syncthreads();
  return across_warp(value, warps, combine);
}

template <class W>
struct Scanned {
  W before;  // the threads before this one
  W total;
};

template <class W, class Combine>
DEVICE Scanned<W> scan_block(W value, W identity, Combine combine) {
  __shared__ W of_warps[kMostThreads / kWarp];
  const int lane = threadIdx.x % kWarp;
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const W earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (lane >= distance) value = combine(earlier, value);
  }
  if (lane == kWarp - 1) of_warps[threadIdx.x / kWarp] = value;
  const W in_warp = __shfl_up_sync(kAllLanes, value, 1);
  __syncthreads();
  Scanned<W> scanned{identity, identity};
  for (unsigned warp = 0; warp < blockDim.x / kWarp; ++warp) {
    if (warp == threadIdx.x / kWarp) scanned.before = lane == 0 ? scanned.total : combine(scanned.total, in_warp);
    scanned.total = combine(scanned.total, of_warps[warp]);
  }
  __syncthreads();
  return scanned;
}

}  // namespace ranvier::cuda::kernels
