#include "trtexec/measure.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <thread>

namespace ranvier::trtexec {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

// Medians settle long before this many runs, and each run's times are kept.
constexpr int64_t kMostProfiledRuns = 1000;

// One context, run again and again.
class Stream {
 public:
  // The first run allocates, and is not timed.
  Stream(const Engine& engine, const std::vector<Input>& inputs) : context_(engine.context()), inputs_(inputs) {
    context_.run(inputs_);
  }

  Trace repeat(const Schedule& schedule, Clock::time_point origin, const std::atomic<bool>& abandoned) {
    Trace trace;
    std::this_thread::sleep_for(Milliseconds(schedule.sleep_ms));
    const double warm = schedule.sleep_ms + schedule.warm_up_ms;
    while (!abandoned) {
      const Query query = run(origin);
      if (query.start < warm || schedule.endless) {
        ++trace.warm_up_runs;
      } else {
        trace.queries.push_back(query);
        const bool long_enough = query.end - trace.queries.front().start >= schedule.duration_ms;
        if (long_enough && std::ssize(trace.queries) >= schedule.iterations) break;
      }
      if (schedule.idle_ms > 0) std::this_thread::sleep_for(Milliseconds(schedule.idle_ms));
    }
    return trace;
  }

 private:
  Query run(Clock::time_point origin) {
    const double start = Milliseconds(Clock::now() - origin).count();
    context_.run(inputs_);
    const double end = Milliseconds(Clock::now() - origin).count();
    return {start, start, end, end, end};
  }

  Context context_;
  const std::vector<Input>& inputs_;
};

}  // namespace

Trace measure(const Engine& engine, const std::vector<Input>& inputs, const Schedule& schedule) {
  std::vector<Stream> streams;
  streams.reserve(schedule.streams);
  for (int64_t i = 0; i < schedule.streams; ++i) streams.emplace_back(engine, inputs);

  std::atomic<bool> abandoned = false;
  const Clock::time_point origin = Clock::now();
  const auto repeat = [&](Stream* stream) {
    try {
      return stream->repeat(schedule, origin, abandoned);
    } catch (...) {
      abandoned = true;
      throw;
    }
  };
  std::vector<std::future<Trace>> parts;
  parts.reserve(streams.size());
  for (Stream& stream : streams) parts.push_back(std::async(std::launch::async, repeat, &stream));

  Trace trace;
  for (std::future<Trace>& future : parts) {
    const Trace part = future.get();
    trace.warm_up_runs += part.warm_up_runs;
    trace.queries.insert(trace.queries.end(), part.queries.begin(), part.queries.end());
  }
  std::ranges::sort(trace.queries, {}, &Query::start);
  return trace;
}

LayerTimes measure_layers(const Engine& engine, const std::vector<Input>& inputs, const Schedule& schedule) {
  Context context = engine.context();
  context.run(inputs);
  context.set_profiling(true);

  LayerTimes times;
  std::vector<Step> before;
  const Clock::time_point end = Clock::now() + std::chrono::ceil<Clock::duration>(Milliseconds(schedule.duration_ms));
  do {
    context.run(inputs);
    std::vector<Step> steps = context.profile();
    // Random operators may take a new branch, whose steps then join the list: start again from its totals.
    if (steps.size() != before.size()) {
      times = {};
      for (const Step& step : steps) times.layers.push_back({layer_name(step)});
      if (!before.empty()) {
        before = std::move(steps);
        continue;
      }
      before.resize(steps.size());
    }
    for (size_t i = 0; i < steps.size(); ++i) {
      times.layers[i].milliseconds.push_back(1000 * (steps[i].seconds - before[i].seconds));
    }
    before = std::move(steps);
    ++times.runs;
  } while (times.runs < std::max<int64_t>(schedule.iterations, 1) ||
           (times.runs < kMostProfiledRuns && Clock::now() < end));
  return times;
}

std::string layer_name(const Step& step) {
  std::string name;
  for (const std::string& node : step.nodes) name += (name.empty() ? "" : " + ") + node;
  return name.empty() ? step.kernel : name;
}

}  // namespace ranvier::trtexec
