#include "tools/benchmark.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <numeric>

namespace ranvier::tools {
namespace {

constexpr double kProgressSeconds = 0.1;
constexpr double kLongestProfileSeconds = 1;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace

Latency Latency::of(std::vector<double> seconds) {
  if (seconds.empty()) return {};
  std::sort(seconds.begin(), seconds.end());
  const auto percentile = [&](int64_t percent) { return seconds[divide_up(percent * seconds.size(), 100) - 1]; };
  const double mean = std::accumulate(seconds.begin(), seconds.end(), 0.0) / seconds.size();
  return {seconds.front(), percentile(50), percentile(90), percentile(95), percentile(99), seconds.back(), mean};
}

Benchmark benchmark(detail::Session& session, Span<Input> inputs, const BenchmarkOptions& options) {
  const auto repeat = [&](std::string_view phase, int64_t runs, double seconds) {
    std::vector<double> times;
    const double start = now();
    for (double last = start, next_report = start; std::ssize(times) < runs || last - start < seconds;) {
      if (options.progress && last >= next_report) {
        options.progress(fmt::format("{}: {} runs in {:.1f} s", phase, times.size(), last - start));
        next_report = last + kProgressSeconds;
      }
      const double before = now();
      session.run(inputs);
      last = now();
      times.push_back(last - before);
    }
    return times;
  };

  Benchmark result;
  result.first_run_seconds = repeat("first run", 1, 0).front();
  repeat("warming up", 0, options.warmup_seconds);
  const std::vector<double> times = repeat("timing", std::max<int64_t>(options.runs, 1), options.seconds);
  result.runs = std::ssize(times);
  result.latency = Latency::of(times);
  result.runs_per_second = 1 / result.latency.mean;
  result.context_bytes = session.memory_used();

  if (options.profile) {
    session.set_profiling(true);
    result.profiled_runs = std::ssize(repeat("profiling", 1, std::min(options.seconds, kLongestProfileSeconds)));
    session.set_profiling(false);
    result.steps = session.profile();
    std::sort(result.steps.begin(), result.steps.end(),
              [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
  }
  return result;
}

}  // namespace ranvier::tools
