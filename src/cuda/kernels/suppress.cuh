// Non-maximum suppression, with a block for each class of each batch.
#pragma once

#include "non_zero.cuh"
#include "sort.cuh"

namespace ranvier::cuda::kernels {

// The arithmetic is that of the reference kernel, so that boxes on the threshold fall the same way.
struct Box {
  DEVICE Box(const float* numbers, bool is_centered) {
#pragma unroll
    for (int axis = 0; axis < 2; ++axis) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      low[axis] = is_centered ? a - b / 2 : b < a ? b : a;
      high[axis] = is_centered ? a + b / 2 : a < b ? b : a;
    }
    area = rounded_product(high[0] - low[0], high[1] - low[1]);
  }

  DEVICE bool overlaps(const Box& other, float threshold) const {
    const float height = fmin(high[0], other.high[0]) - fmax(low[0], other.low[0]);
    const float width = fmin(high[1], other.high[1]) - fmax(low[1], other.low[1]);
    if (!(height > 0 && width > 0)) return false;
    const float shared = rounded_product(height, width);
    const float combined = area + other.area - shared;
    return area > 0 && other.area > 0 && combined > 0 && shared / combined > threshold;
  }

  float low[2];
  float high[2];
  float area;
};

struct Candidates {
  const Entry<unsigned>* entries;  // best first
  i64 count;
};

DEVICE Candidates sorted_candidates(const SuppressArguments& a) {
  __shared__ Entry<unsigned> room[kSharedEntries];
  __shared__ unsigned collected;
  auto* entries = a.sorted <= kSharedEntries ? room : static_cast<Entry<unsigned>*>(a.entries) + blockIdx.x * a.sorted;
  const float* scores = resolve<const float>(a.scores) + blockIdx.x * a.count;
  if (threadIdx.x == 0) collected = 0;
  __syncthreads();
  for (i64 i = threadIdx.x; i < a.count; i += blockDim.x) {
    if (!is_null(a.score_threshold) && !(scores[i] > *resolve<const float>(a.score_threshold))) continue;
    entries[atomicAdd(&collected, 1U)] = {~key_of(scores[i]), static_cast<unsigned>(i)};
  }
  __syncthreads();
  const i64 count = collected;
  i64 sorted = 1;
  while (sorted < count) sorted *= 2;
  for (i64 i = count + threadIdx.x; i < sorted; i += blockDim.x) entries[i] = Entry<unsigned>::last();
  sort_block(entries, sorted);
  return {entries, count};
}

// The block takes a candidate for each thread. Each is held against the boxes kept earlier, and then the best that is
// left is kept and held against the others, until none is left.
DEVICE void suppress(const SuppressArguments& a) {
  const float threshold = *resolve<const float>(a.overlap_threshold);
  i64 limit = *resolve<const i64>(a.limit);
  if (!(threshold >= 0 && threshold <= 1)) {
    report(a.fault, __float_as_uint(threshold));
    limit = 0;
  }
  i64 batch = blockIdx.x;
  peel(batch, a.classes);
  const float* corners = resolve<const float>(a.boxes) + batch * a.count * 4;
  const auto box_at = [&](i64 position) { return Box(corners + 4 * position, a.is_centered != 0); };
  unsigned* kept = a.kept + blockIdx.x * a.count;
  const Candidates candidates = sorted_candidates(a);

  i64 kept_count = 0;
  for (i64 done = 0; done < candidates.count && kept_count < limit; done += blockDim.x) {
    bool is_left = done + threadIdx.x < candidates.count;
    const Box box = box_at(candidates.entries[is_left ? done + threadIdx.x : done].position);
    for (i64 i = 0; i < kept_count && is_left; ++i) is_left = !box.overlaps(box_at(kept[i]), threshold);
    for (; kept_count < limit; ++kept_count) {
      const unsigned best = across(is_left ? threadIdx.x : blockDim.x, blockDim.x, Min());
      if (best == blockDim.x) break;
      const unsigned position = candidates.entries[done + best].position;
      if (threadIdx.x == 0) kept[kept_count] = position;
      is_left = is_left && threadIdx.x != best && !box.overlaps(box_at(position), threshold);
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) a.offsets[blockIdx.x] = kept_count;
}

DEVICE void write_kept(const SuppressArguments& a) {
  i64 batch = blockIdx.x;
  const i64 label = peel(batch, a.classes);
  const i64 first = a.offsets[blockIdx.x];
  for (i64 row = first + threadIdx.x; row < a.offsets[blockIdx.x + 1]; row += blockDim.x) {
    a.result[3 * row] = batch;
    a.result[3 * row + 1] = label;
    a.result[3 * row + 2] = a.kept[blockIdx.x * a.count + row - first];
  }
}

}  // namespace ranvier::cuda::kernels
