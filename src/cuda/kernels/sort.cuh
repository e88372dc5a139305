// Sorting within a block.
#pragma once

#include "numbers.cuh"

namespace ranvier::cuda::kernels {

template <class W>
using Key = Bits<sizeof(W) == 8 ? 8 : 4>;

// An unsigned integer that sorts as `x` does, with NaN last and the two zeros equal.
template <class W>
DEVICE Key<W> key_of(W x) {
  constexpr Key<W> kSign = Key<W>{1} << (8 * sizeof(Key<W>) - 1);
  if constexpr (kIsReal<W>) {
    const auto bits = bit_cast<Key<W>>(x);
    return x != x ? ~Key<W>{0} : x < 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<Key<W>>(x) ^ (kIsSigned<W> ? kSign : 0);
  }
}

// Ties go to the lower position.
template <class K>
struct Entry {
  K key;
  unsigned position;

  DEVICE static Entry last() { return {~K{0}, ~0U}; }
  DEVICE bool operator<(const Entry& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

// A bitonic sort of a power of two of entries, in shared or global memory. It starts and ends with a barrier.
template <class K>
DEVICE void sort_block(Entry<K>* entries, i64 count) {
  __syncthreads();
  for (i64 run = 2; run <= count; run *= 2) {
    for (i64 distance = run / 2; distance > 0; distance /= 2) {
      for (i64 pair = threadIdx.x; pair < count / 2; pair += blockDim.x) {
        const i64 low = 2 * pair - (pair & (distance - 1));
        const Entry<K> a = entries[low];
        const Entry<K> b = entries[low + distance];
        if ((b < a) != ((low & run) == 0)) continue;
        entries[low] = b;
        entries[low + distance] = a;
      }
      __syncthreads();
    }
  }
}

}  // namespace ranvier::cuda::kernels
