// Gathers and scatters.
#pragma once

#include "access.cuh"
#include "block.cuh"

namespace ranvier::cuda::kernels {

// Calls `visit` with the place in the table that belongs with this thread's unit, unless an index is out of range.
template <class Visit>
DEVICE void with_indexed_place(const IndexArguments& a, Visit visit) {
  if (thread_index() >= a.units) return;
  const Offsets<2> at = locate(a.space, thread_index());
  i64 place = at.of[0];
#pragma unroll 1
  for (int axis = 0; axis < a.depth; ++axis) {
    const i64 which = at.of[1] + axis * a.index_step;
    const i64 index = a.index_bytes == 8 ? resolve<const i64>(a.indices)[which] : resolve<const int>(a.indices)[which];
    const i64 size = a.indexed[axis].size;
    if (index < -size || index >= size) return report(a.fault, index, size);
    place += (index < 0 ? index + size : index) * a.indexed[axis].stride;
  }
  visit(place);
}

DEVICE void gather(const IndexArguments& a) {
  with_indexed_place(a, [&](i64 place) { move_unit(a.dense, thread_index(), a.table, place, a.unit_bytes); });
}

DEVICE void scatter(const IndexArguments& a) {
  with_indexed_place(a, [&](i64 place) { move_unit(a.table, place, a.dense, thread_index(), a.unit_bytes); });
}

template <class T, class Combine>
DEVICE void combine_atomically(T* target, T update) {
  using Word = Bits<sizeof(T)>;
  if constexpr (kSame<Combine, Sum> && kSame<T, double>) {
    atomicAdd(target, update);
  } else if constexpr (kSame<Combine, Sum> && kSame<T, float>) {
    atomicAdd(target, update);
  } else if constexpr (kSame<Combine, Sum> && sizeof(T) >= 4) {
    atomicAdd(reinterpret_cast<Word*>(target), static_cast<Word>(update));
  } else {
    Word* word = reinterpret_cast<Word*>(target);
    for (Word old = *word;;) {
      const Word merged = bit_cast<Word>(narrow<T>(Combine()(widen(bit_cast<T>(old)), widen(update))));
      const Word expected = old;
      if constexpr (sizeof(T) >= 4) {
        old = atomicCAS(word, expected, merged);
      } else {
        old = swap_narrow_if(word, expected, merged);
      }
      if (old == expected) return;
    }
  }
}

template <class T, class Combine>
DEVICE void scatter_combining(const IndexArguments& a) {
  with_indexed_place(a, [&](i64 place) {
    combine_atomically<T, Combine>(resolve<T>(a.table) + place, resolve<const T>(a.dense)[thread_index()]);
  });
}

}  // namespace ranvier::cuda::kernels
