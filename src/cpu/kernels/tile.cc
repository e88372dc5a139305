#include "cpu/kernels/tile.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/tile.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

// With 32 registers the widest tile is 6 x 4 vectors, and with 16 it is 6 x 2.
constexpr int kMostVectors = kRegisters / 8;
// Two multipliers with a latency of four cycles are kept busy by this many independent sums.
constexpr int kBusySums = 8;

// Steps of the depth in each turn of the loop. A core that is shared with another thread issues only two instructions a
// cycle, and then each one that is not a multiplication costs as much as one that is.
constexpr int kSteps = kLanes > 1 ? 4 : 1;

// Registers hold the sums, one row of B and one element of A.
constexpr int most_rows(int vectors) { return std::min(Tiles::kMostRows, (kRegisters - vectors - 1) / vectors); }

template <int kRows, int kVectors>
struct Tile {
  Vec sums[kRows][kVectors];

  // GCC would compile an implicit one outside the target, where a NEON vector's own cannot be inlined.
  HWY_INLINE Tile() {}

  HWY_INLINE void start_from(const float* bias) {
    RANVIER_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec first = bias ? load(bias + v * kLanes) : zero();
      RANVIER_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = first;
    }
  }

  HWY_INLINE void add_products(const float* const* a, int64_t k, const float* b) {
    Vec weights[kVectors];
    RANVIER_UNROLL
    for (int v = 0; v < kVectors; ++v) weights[v] = load(b + v * kLanes);
    RANVIER_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec x = splat(a[r][k]);
      RANVIER_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(x, weights[v], sums[r][v]);
    }
  }

  HWY_INLINE void add(const Tile& other) {
    RANVIER_UNROLL
    for (int r = 0; r < kRows; ++r) {
      RANVIER_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] += other.sums[r][v];
    }
  }

  // `last` is the number of lanes in use in the last vector of each row.
  HWY_INLINE void add_rows(const float* data, const int64_t* offsets, int64_t last) {
    RANVIER_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const float* row = data + offsets[r];
      RANVIER_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[r][v] += v + 1 < kVectors ? load(row + v * kLanes) : load_first(row + v * kLanes, last);
      }
    }
  }

  template <Vec (*kBound)(Vec, Vec)>
  HWY_INLINE void bound(float limit) {
    const Vec limits = splat(limit);
    RANVIER_UNROLL
    for (int r = 0; r < kRows; ++r) {
      RANVIER_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = kBound(sums[r][v], limits);
    }
  }

  static HWY_INLINE void fetch_rows(const float* data, const int64_t* offsets) {
    RANVIER_UNROLL
    for (int r = 0; r < kRows; ++r) {
      RANVIER_UNROLL
      for (int i = 0; i < kVectors * kLanes; i += kLineFloats) __builtin_prefetch(data + offsets[r] + i);
    }
  }

  HWY_INLINE void store_rows(float* data, const int64_t* offsets, int64_t last) const {
    RANVIER_UNROLL
    for (int r = 0; r < kRows; ++r) {
      float* row = data + offsets[r];
      RANVIER_UNROLL
      for (int v = 0; v + 1 < kVectors; ++v) store(sums[r][v], row + v * kLanes);
      store_first(sums[r][kVectors - 1], row + (kVectors - 1) * kLanes, last);
    }
  }
};

template <int kRows, int kVectors>
HWY_INLINE void sum_depth(Tile<kRows, kVectors>& tile, Sweep& sweep, int64_t row) {
  constexpr int kWidth = kVectors * kLanes;
  // A small tile has too few sums to hide the latency, so it deals the depth out among copies of itself.
  constexpr int kSpares = std::clamp(kBusySums / (kRows * kVectors), 1, kSteps) - 1;
  Tile<kRows, kVectors> spares[std::max(kSpares, 1)];
  RANVIER_UNROLL
  for (int i = 0; i < kSpares; ++i) spares[i].start_from(nullptr);

  const auto copy_for = [&](int step) HWY_ATTR -> auto& {
    return step % (kSpares + 1) == 0 ? tile : spares[step % (kSpares + 1) - 1];
  };

  const float* a[kRows];
  RANVIER_UNROLL
  for (int r = 0; r < kRows; ++r) a[r] = sweep.a + sweep.a_rows[row + r];
  const float* b = sweep.b;
  const char* ahead = sweep.ahead;
  const int64_t ahead_step = sweep.ahead_step;
  for (int64_t segment = 0; segment < sweep.segment_count; ++segment) {
    int64_t k = sweep.segments[segment];
    const int64_t end = k + sweep.length;
    if constexpr (kVectors == 1 && HWY_TARGET == HWY_AVX3) {
      // Each element of A is used once, so its load is part of the multiplication. That is one operation only where the
      // address has no index, which the compiler would bring back if it could see through the empty statement.
      const float* at[kRows];
      RANVIER_UNROLL
      for (int r = 0; r < kRows; ++r) at[r] = a[r] + k;
      for (; k + 2 * kSteps <= end; k += 2 * kSteps, b += 2 * kSteps * kWidth) {
        RANVIER_UNROLL
        for (int r = 0; r < kRows; ++r) asm("" : "+r"(at[r]));
        RANVIER_UNROLL
        for (int step = 0; step < 2 * kSteps; ++step) copy_for(step).add_products(at, step, b + step * kWidth);
        RANVIER_UNROLL
        for (int r = 0; r < kRows; ++r) at[r] += 2 * kSteps;
      }
    }
    for (const int64_t last = end - kSteps; k <= last; k += kSteps, b += kSteps * kWidth) {
      RANVIER_UNROLL
      for (int step = 0; step < kSteps; ++step) {
        copy_for(step).add_products(a, k + step, b + step * kWidth);
        if (kVectors > 1 && kSpares == 0 && step % Sweep::kStepsPerFetch == 0) {
          __builtin_prefetch(ahead, 0, 2);
          ahead += ahead_step;
        }
      }
    }
    _Pragma("GCC unroll 1") for (; kSteps > 1 && k < end; ++k, b += kWidth) tile.add_products(a, k, b);
  }
  sweep.ahead = ahead;
  RANVIER_UNROLL
  for (int i = 0; i < kSpares; ++i) tile.add(spares[i]);
}

template <int kRows, int kVectors>
void compute_tiles(Sweep& sweep, int64_t first_row, int64_t count) {
  for (int64_t row = first_row; count > 0; --count, row += kRows) {
    Tile<kRows, kVectors> tile;
    if (sweep.fetches_rows) {
      tile.fetch_rows(sweep.c, sweep.c_rows + row);
      if (sweep.addend) tile.fetch_rows(sweep.addend, sweep.addend_rows + row);
    }
    tile.start_from(sweep.bias);
    sum_depth(tile, sweep, row);
    const int64_t last = sweep.columns - (kVectors - 1) * kLanes;
    const Finish* finish = sweep.finish;
    if (sweep.resumes) tile.add_rows(sweep.c, sweep.c_rows + row, last);
    if (sweep.addend) tile.add_rows(sweep.addend, sweep.addend_rows + row, last);
    if (finish && finish->clamps) {
      tile.template bound<at_least>(finish->low);
      if (finish->high < kInfinity) tile.template bound<at_most>(finish->high);
    }
    tile.store_rows(sweep.c, sweep.c_rows + row, last);
    if (finish && finish->activation) finish->activation(sweep.c, sweep.c_rows + row, kRows, sweep.columns);
  }
}

template <int kRows, int kVectors>
constexpr void enter_kernels(Tiles& tiles) {
  tiles.most_rows[kVectors] = most_rows(kVectors);
  tiles.kernels[kVectors][kRows] = compute_tiles<kRows, kVectors>;
  if constexpr (kRows < most_rows(kVectors)) {
    enter_kernels<kRows + 1, kVectors>(tiles);
  } else if constexpr (kVectors < kMostVectors) {
    enter_kernels<1, kVectors + 1>(tiles);
  }
}

constexpr Tiles make_tiles() {
  Tiles tiles{kLanes, kMostVectors};
  enter_kernels<1, 1>(tiles);
  return tiles;
}

const Tiles* target_tiles() {
  static constexpr Tiles kTiles = make_tiles();
  return &kTiles;
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(target_tiles);

const Tiles& machine_tiles() { return *HWY_DYNAMIC_DISPATCH(target_tiles)(); }

}  // namespace ranvier::cpu
#endif
