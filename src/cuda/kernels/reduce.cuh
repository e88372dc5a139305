// Reductions over any axes, and running ones along a single axis.
#pragma once

#include "access.cuh"
#include "block.cuh"

namespace ranvier::cuda::kernels {

// Integers are totalled in 64 bits, which a mean needs.
template <class T>
using Total = Either<kIsReal<Wide<T>>, Wide<T>, Either<kSame<T, u64>, u64, i64>>;

template <class T, class Combine, bool kIsMean = false>
struct Reducer {
  using Input = T;
  using State = Total<T>;
  using Output = T;

  DEVICE static State identity() {
    if constexpr (kSame<Combine, Min>) return highest<T>();
    if constexpr (kSame<Combine, Max>) return lowest<T>();
    return kSame<Combine, Product> ? 1 : 0;
  }
  DEVICE static State of(T x, i64 /*position*/) { return widen(x); }
  DEVICE static State join(State a, State b) { return Combine()(a, b); }
  DEVICE static T finish(State state, i64 count) {
    return narrow<T>(kIsMean ? div_of(state, static_cast<State>(count)) : state);
  }
};

// As in NumPy, NaN is the extreme in either direction.
template <class T, bool kLargest, bool kLast>
struct ArgReducer {
  using Input = T;
  struct State {
    Wide<T> value;
    i64 position;  // negative before the first element
  };
  using Output = i64;

  DEVICE static bool beats(Wide<T> a, Wide<T> b) { return a != a ? b == b : kLargest ? a > b : a < b; }

  DEVICE static State identity() { return {0, -1}; }
  DEVICE static State of(T x, i64 position) { return {widen(x), position}; }
  DEVICE static State join(State a, State b) {
    if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
    return beats(a.value, b.value) || (!beats(b.value, a.value) && (a.position > b.position) == kLast) ? a : b;
  }
  DEVICE static i64 finish(State state, i64 /*count*/) { return state.position; }
};

// Several threads share an output, and where the outputs are few so do several blocks, which a second launch joins.
// The order of the additions depends only on the shape.
template <class R>
DEVICE void reduce(const ReduceArguments& a) {
  using State = typename R::State;
  using T = typename R::Input;
  static_assert(sizeof(State) <= kPartialBytes);
  constexpr int kWidth = kWidthOf<T>;
  __shared__ State states[kThreads];
  const int lanes = 1 << a.lane_bits;
  const int slots = kThreads >> a.lane_bits;
  const int lane = a.lanes_are_adjacent ? threadIdx.x & (lanes - 1) : threadIdx.x * lanes / kThreads;
  const int slot = a.lanes_are_adjacent ? threadIdx.x >> a.lane_bits : threadIdx.x & (slots - 1);
  const i64 output = static_cast<i64>(blockIdx.x) * slots + slot;
  State* partials = static_cast<State*>(a.partials);

  State state = R::identity();
  if (output < a.outputs && a.joins_splits) {
    for (i64 split = lane; split < a.splits; split += lanes)
      state = R::join(state, partials[output * a.splits + split]);
  } else if (output < a.outputs) {
    const T* x = resolve<const T>(a.x) + locate(a.kept, output).of[0];
#pragma unroll 1
    for (i64 pack = blockIdx.y * lanes + lane; pack < a.reduced.packs; pack += a.splits * lanes) {
      const PackPlace<1> place = locate_pack<kWidth>(a.reduced, pack);
      const Pack<T, kWidth> values = load_pack<kWidth>(x + place.of[0], a.reduced.steps[0], place.count);
      State of_pack = R::of(values.at[0], place.first);
#pragma unroll
      for (int i = 1; i < kWidth; ++i) {
        if (i < place.count) of_pack = R::join(of_pack, R::of(values.at[i], place.first + i));
      }
      state = R::join(state, of_pack);
    }
  }

  const int lane_step = a.lanes_are_adjacent ? 1 : slots;
  for (int half = lanes / 2; half > 0; half /= 2) {
    if (lane >= half && lane < 2 * half) states[threadIdx.x] = state;
    __syncthreads();
    if (lane < half) state = R::join(state, states[threadIdx.x + half * lane_step]);
  }
  if (lane != 0 || output >= a.outputs) return;
  if (a.splits > 1 && !a.joins_splits) {
    partials[output * a.splits + blockIdx.y] = state;
  } else {
    resolve<typename R::Output>(a.result)[output] = R::finish(state, a.count);
  }
}

template <class T, class Combine>
DEVICE void cumulate(const CumulateArguments& a) {
  using R = Reducer<T, Combine>;
  using State = typename R::State;
  constexpr int kWidth = 4;
  const i64 line = a.block_per_line ? blockIdx.x : thread_index();
  if (line >= a.lines.count) return;
  const i64 length = a.lines.length;
  const i64 step = a.is_reversed ? -a.lines.step.value : a.lines.step.value;
  const i64 start = start_of(a.lines, line, length) - (a.is_reversed ? (length - 1) * step : 0);
  const T* x = resolve<const T>(a.x) + start;
  T* result = resolve<T>(a.result) + start;
  const int lane = a.block_per_line ? threadIdx.x : 0;
  const int lanes = a.block_per_line ? blockDim.x : 1;

  State carried = R::identity();
  for (i64 done = 0; done < length; done += lanes * kWidth) {
    const i64 first = min_of(done + lane * kWidth, length);
    const int count = count_within<kWidth>(first, length);
    const Pack<T, kWidth> values = load_pack<kWidth>(x + first * step, step, count);
    const auto element = [&](int i) { return i < count ? R::of(values.at[i], 0) : R::identity(); };
    State state = carried;
    if (a.block_per_line) {
      const State own = R::join(R::join(element(0), element(1)), R::join(element(2), element(3)));
      const Scanned<State> scanned = scan_block(own, R::identity(), Combine());
      state = R::join(carried, scanned.before);
      carried = R::join(carried, scanned.total);
    }
    store_pack(result + first * step, step, count, pack_of<T, kWidth>([&](int i) {
                 const State before = state;
                 state = R::join(state, element(i));
                 return narrow<T>(a.is_exclusive ? before : state);
               }));
    if (!a.block_per_line) carried = state;
  }
}

}  // namespace ranvier::cuda::kernels
