#pragma once

#include <functional>
#include <vector>

#include "engine/session.h"

namespace ranvier::tools {

struct BenchmarkOptions {
  double warmup_seconds = 0.2;
  double seconds = 2;  // it goes on until both of these are reached
  int64_t runs = 10;
  bool profile = false;  // in further runs, since timing each step slows the whole
  // Called about ten times a second, between runs.
  std::function<void(std::string_view)> progress;
};

// In seconds. A percentile is the shortest time that so many of the runs did not exceed.
struct Latency {
  double min = 0;
  double p50 = 0;
  double p90 = 0;
  double p95 = 0;
  double p99 = 0;
  double max = 0;
  double mean = 0;

  static Latency of(std::vector<double> seconds);
};

struct Benchmark {
  double first_run_seconds = 0;
  int64_t runs = 0;
  double runs_per_second = 0;
  Latency latency;
  size_t context_bytes = 0;
  int64_t profiled_runs = 0;
  std::vector<runtime::StepProfile> steps;  // over all the profiled runs, the slowest first
};

Benchmark benchmark(detail::Session& session, Span<Input> inputs, const BenchmarkOptions& options);

}  // namespace ranvier::tools
