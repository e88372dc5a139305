// A block takes a line: it finds the k-th entry a byte at a time, collects those up to it, and sorts them.
#pragma once

#include "access.cuh"
#include "block.cuh"
#include "sort.cuh"

namespace ranvier::cuda::kernels {

inline constexpr int kDigits = 256;

// A bound that exactly k of the entries lie within. The block has a thread for each digit.
template <class K, class EntryAt>
DEVICE Entry<K> bound_of_first(unsigned k, i64 length, EntryAt entry_at) {
  __shared__ unsigned counts[kDigits];
  __shared__ unsigned chosen_digit, count_before, count_of_digit;
  // The entries that agree with the digits chosen so far lie from `low` to `high`.
  Entry<K> low{0, 0};
  Entry<K> high = Entry<K>::last();
  for (int shift = 8 * sizeof(K) + 24;; shift -= 8) {
    if (threadIdx.x < kDigits) counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll 4
    for (i64 i = threadIdx.x; i < length; i += blockDim.x) {
      const Entry<K> entry = entry_at(i);
      const unsigned digit = (shift >= 32 ? entry.key >> (shift - 32) : entry.position >> shift) % kDigits;
      if (!(entry < low) && !(high < entry)) atomicAdd(&counts[digit], 1U);
    }
    __syncthreads();
    const unsigned count = threadIdx.x < kDigits ? counts[threadIdx.x] : 0;
    const unsigned before = scan_block(count, 0U, Sum()).before;
    if (before < k && k <= before + count) {
      chosen_digit = threadIdx.x;
      count_before = before;
      count_of_digit = count;
    }
    __syncthreads();
    if (shift >= 32) {
      low.key += static_cast<K>(chosen_digit) << (shift - 32);
      high.key -= static_cast<K>(kDigits - 1 - chosen_digit) << (shift - 32);
    } else {
      low.position += chosen_digit << shift;
      high.position -= (kDigits - 1 - chosen_digit) << shift;
    }
    k -= count_before;
    if (k == count_of_digit) return high;
  }
}

template <class T>
DEVICE void top_k(const TopKArguments& a) {
  using K = Key<Wide<T>>;
  static_assert(sizeof(Entry<K>) <= kEntryBytes);
  __shared__ Entry<K> room[kSharedEntries];
  __shared__ unsigned collected;
  Entry<K>* entries = a.sorted <= kSharedEntries ? room : static_cast<Entry<K>*>(a.entries) + blockIdx.x * a.sorted;
  const i64 length = a.lines.length;
  const i64 step = a.lines.step.value;
  const T* line = resolve<const T>(a.x) + start_of(a.lines, blockIdx.x, length);
  const auto entry_at = [&](i64 i) {
    const K key = key_of(widen(line[i * step]));
    return Entry<K>{a.takes_largest ? ~key : key, static_cast<unsigned>(i)};
  };

  if (length <= a.sorted) {
    for (i64 i = threadIdx.x; i < a.sorted; i += blockDim.x) entries[i] = i < length ? entry_at(i) : Entry<K>::last();
  } else {
    if (threadIdx.x == 0) collected = 0;
    const Entry<K> bound = bound_of_first<K>(a.k, length, entry_at);
    for (i64 i = threadIdx.x; i < length; i += blockDim.x) {
      const Entry<K> entry = entry_at(i);
      if (!(bound < entry)) entries[atomicAdd(&collected, 1U)] = entry;
    }
    for (i64 i = a.k + threadIdx.x; i < a.sorted; i += blockDim.x) entries[i] = Entry<K>::last();
  }
  sort_block(entries, a.sorted);

  const i64 start = start_of(a.lines, blockIdx.x, a.k);
  for (i64 i = threadIdx.x; i < a.k; i += blockDim.x) {
    const i64 position = entries[i].position;
    resolve<T>(a.values)[start + i * step] = line[position * step];
    resolve<i64>(a.positions)[start + i * step] = position;
  }
}

}  // namespace ranvier::cuda::kernels
