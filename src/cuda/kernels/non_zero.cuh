// Results whose size data decides are counted by one launch, placed by a second, and written by a third.
#pragma once

#include "access.cuh"
#include "block.cuh"

namespace ranvier::cuda::kernels {

// One block.
DEVICE void sum_offsets(const OffsetArguments& a) {
  i64 total = 0;
  for (i64 done = 0; done < a.length; done += blockDim.x) {
    const i64 i = done + threadIdx.x;
    const Scanned<i64> scanned = scan_block(i < a.length ? a.counts[i] : 0, 0LL, Sum());
    if (i < a.length) a.counts[i] = total + scanned.before;
    total += scanned.total;
  }
  if (threadIdx.x == 0) a.counts[a.length] = total;
}

DEVICE void count_true(const NonZeroArguments& a) {
  const boolean* x = resolve<const boolean>(a.x);
  const i64 end = min_of((blockIdx.x + 1) * a.share, a.count);
  i64 count = 0;
  for (i64 i = blockIdx.x * a.share + threadIdx.x; i < end; i += blockDim.x) count += widen(x[i]) ? 1 : 0;
  count = across(count, blockDim.x, Sum());
  if (threadIdx.x == 0) a.offsets[blockIdx.x] = count;
}

DEVICE void write_true(const NonZeroArguments& a) {
  const boolean* x = resolve<const boolean>(a.x);
  const i64 end = min_of((blockIdx.x + 1) * a.share, a.count);
  i64 row = a.offsets[blockIdx.x];
  for (i64 done = blockIdx.x * a.share; done < end; done += blockDim.x) {
    i64 i = done + threadIdx.x;
    const bool is_true = i < end && widen(x[i]);
    const Scanned<int> scanned = scan_block(is_true ? 1 : 0, 0, Sum());
    for (i64 axis = a.rank - 1; is_true && axis >= 0; --axis) {
      a.result[(row + scanned.before) * a.rank + axis] = peel(i, a.sizes[axis]);
    }
    row += scanned.total;
  }
}

}  // namespace ranvier::cuda::kernels
