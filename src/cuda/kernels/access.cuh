// From a thread to its elements.
#pragma once

#include "numbers.cuh"

namespace ranvier::cuda::kernels {

DEVICE i64 thread_index() { return static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x; }

template <class T>
DEVICE T* resolve(const Pointer& pointer) {
  return reinterpret_cast<T*>(pointer.base + (pointer.moved != nullptr ? *pointer.moved : 0));
}

DEVICE bool is_null(const Pointer& pointer) { return pointer.base == nullptr; }

DEVICE void report(const Fault& fault, i64 first, i64 second = 0) {
  if (atomicCAS(reinterpret_cast<u64*>(fault.record), 0ULL, static_cast<u64>(fault.step)) != 0) return;
  fault.record[1] = first;
  fault.record[2] = second;
}

// ---- Positions

static __device__ __noinline__ i64 long_quotient(i64 value, i64 divisor) { return value / divisor; }

// Gives the remainder of `index`, which is not negative, and leaves the quotient in it.
DEVICE i64 peel(i64& index, const Divisor& divisor) {
  const i64 whole = index;
  const auto low = static_cast<unsigned>(index);
  index = whole >> 31 == 0 ? (__umulhi(low, divisor.multiplier) + low) >> divisor.shift
                           : long_quotient(whole, divisor.value);
  return whole - index * divisor.value;
}

template <int kOperands>
struct Offsets {
  i64 of[kOperands];
};

template <int kOperands, int kAxes>
DEVICE Offsets<kOperands> locate(const Space<kOperands, kAxes>& space, i64 index) {
  Offsets<kOperands> offsets{};
  const int rank = static_cast<int>(space.rank);
#pragma unroll 1
  for (int axis = 0; axis < rank; ++axis) {
    const i64 position = axis + 1 < rank ? peel(index, space.axes[axis].size) : index;
#pragma unroll
    for (int i = 0; i < kOperands; ++i) offsets.of[i] += position * space.axes[axis].strides[i];
  }
  return offsets;
}

// How many of the elements from `first` on lie within `length`, up to a pack's worth.
template <int kWidth>
DEVICE int count_within(i64 first, i64 length) {
  return length - first < kWidth ? static_cast<int>(length - first) : kWidth;
}

template <int kOperands>
struct PackPlace : Offsets<kOperands> {
  i64 first;  // within its run
  int count;
};

template <int kWidth, int kOperands, int kAxes>
DEVICE PackPlace<kOperands> locate_pack(const Runs<kOperands, kAxes>& runs, i64 pack) {
  const i64 first = peel(pack, runs.packs_per_run) * kWidth;
  PackPlace<kOperands> place{locate(runs.starts, pack), first, count_within<kWidth>(first, runs.length)};
#pragma unroll
  for (int i = 0; i < kOperands; ++i) place.of[i] += first * runs.steps[i];
  return place;
}

// Where a line starts in a tensor that is like `lines`, but for their length.
DEVICE i64 start_of(const Lines& lines, i64 line, i64 length) {
  const i64 inner = peel(line, lines.step);
  return line * length * lines.step.value + inner;
}

// ---- Packs

template <class T>
inline constexpr int kWidthOf = kPackWidth<sizeof(T)>;

template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth < kPackBytes ? sizeof(T) * kWidth : kPackBytes) Pack {
  T at[kWidth];
};

// The pack of what `element` gives for each place in it.
template <class T, int kWidth, class Element>
DEVICE Pack<T, kWidth> pack_of(Element element) {
  Pack<T, kWidth> pack;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) pack.at[i] = element(i);
  return pack;
}

template <int kWidth, class T>
DEVICE bool is_whole_pack(const T* first, i64 step, int count) {
  return step == 1 && count == kWidth && reinterpret_cast<size_t>(first) % alignof(Pack<T, kWidth>) == 0;
}

template <int kWidth, class T>
DEVICE Pack<T, kWidth> load_aligned(const T* first) {
  return *reinterpret_cast<const Pack<T, kWidth>*>(first);
}

template <int kBytes>
struct Words {
  unsigned at[kBytes / 4];
};

// From global memory, by one load where the elements allow it. Those beyond `count` are zeros.
template <int kWidth, class T>
DEVICE Pack<T, kWidth> load_pack(const T* first, i64 step, int count) {
  constexpr int kBytes = sizeof(T) * kWidth;
  const auto one_by_one = [&] { return pack_of<T, kWidth>([&](int i) { return i < count ? first[i * step] : T{}; }); };
  if constexpr (kBytes == 8 || kBytes == 16) {
    // Both sides give whole words. Were they taken apart in the branch, the thread would wait for the load there.
    Words<kBytes> words;
    if (is_whole_pack<kWidth>(first, step, count)) {
      load_words(words.at, first);
    } else {
      words = bit_cast<Words<kBytes>>(one_by_one());
    }
    return bit_cast<Pack<T, kWidth>>(words);
  } else {
    return is_whole_pack<kWidth>(first, step, count) ? load_aligned<kWidth>(first) : one_by_one();
  }
}

template <class T, int kWidth>
DEVICE void store_pack(T* first, i64 step, int count, const Pack<T, kWidth>& pack) {
  constexpr int kBytes = sizeof(T) * kWidth;
  if (is_whole_pack<kWidth>(first, step, count)) {
    if constexpr (kBytes == 8 || kBytes == 16) {
      store_words(first, bit_cast<Words<kBytes>>(pack).at);
    } else {
      *reinterpret_cast<Pack<T, kWidth>*>(first) = pack;
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    if (i < count) first[i * step] = pack.at[i];
  }
}

// Calls `visit` with a value of a type of that many bytes.
template <class Visit>
DEVICE void with_unit(i64 bytes, Visit visit) {
  switch (bytes) {
    case 1: return visit(Bits<1>{});
    case 2: return visit(Bits<2>{});
    case 4: return visit(Bits<4>{});
    case 8: return visit(Bits<8>{});
    default: return visit(Pack<unsigned, 4>{});
  }
}

DEVICE void move_unit(const Pointer& to, i64 to_offset, const Pointer& from, i64 from_offset, i64 bytes) {
  char* target = resolve<char>(to);
  const char* source = resolve<char>(from);
  with_unit(bytes, [&](auto unit) {
    using Unit = decltype(unit);
    reinterpret_cast<Unit*>(target)[to_offset] = reinterpret_cast<const Unit*>(source)[from_offset];
  });
}

}  // namespace ranvier::cuda::kernels
