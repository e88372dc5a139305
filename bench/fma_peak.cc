// Prints the float32 operations a second that THREADS threads reach with nothing but multiply-adds on registers.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fma_peak.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ranvier::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// More than the latency of a multiply-add times the units that do them, and few enough for 16 registers.
constexpr int kChains = 12;

// Returns the operations done. `seed` is read and written, so that none can be left out.
double multiply_add(int64_t turns, volatile float* seed) {
  const hn::ScalableTag<float> tag;
  const auto factor = hn::Set(tag, *seed);
  hn::Vec<decltype(tag)> sums[kChains];
  for (auto& sum : sums) sum = hn::Set(tag, *seed);
  for (int64_t turn = 0; turn < turns; ++turn) {
    for (auto& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  for (const auto& sum : sums) *seed = hn::GetLane(hn::SumOfLanes(tag, sum));
  return 2.0 * kChains * hn::Lanes(tag) * turns;
}

}  // namespace ranvier::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier {

HWY_EXPORT(multiply_add);

double operations_per_second(int thread_count) {
  constexpr int64_t kTurns = 10'000'000;
  std::vector<double> done(thread_count);
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> threads(thread_count);
  for (int i = 0; i < thread_count; ++i) {
    threads[i] = std::thread([&done, i] {
      volatile float seed = 0.5F;
      done[i] = HWY_DYNAMIC_DISPATCH(multiply_add)(kTurns, &seed);
    });
  }
  for (std::thread& thread : threads) thread.join();
  return thread_count * done[0] / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace ranvier

int main(int argc, char** argv) {
  const int threads = argc == 2 ? std::atoi(argv[1]) : 0;
  if (threads < 1) {
    std::fprintf(stderr, "usage: %s THREADS\n", argv[0]);
    return 2;
  }
  double best = 0;
  for (int attempt = 0; attempt < 20; ++attempt) best = std::max(best, ranvier::operations_per_second(threads));
  std::printf("%.4g\n", best);
}
#endif
