#include "trtexec/measure.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <future>
#include <thread>

#include "engine/gpu_memory.h"

namespace ranvier::trtexec {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

// Medians settle long before this many runs, and each run's times are kept.
constexpr int64_t kMostProfiledRuns = 1000;

// The inputs and outputs of a context, as a CUDA program would hold them: on the GPU, with copies on the host.
class GpuBuffers {
 public:
  GpuBuffers(const std::string& device, const std::vector<Input>& inputs)
      : gpu_(device), host_(inputs), inputs_(inputs) {
    for (auto& [name, value] : inputs_) {
      const bool moves = value.kind() == Value::Kind::Tensor && value.dtype() != DType::String && value.bytes() > 0;
      memory_.push_back(moves ? gpu_->allocate(value.bytes()) : nullptr);
      if (moves) value = Value(value.dtype(), memory_.back().get(), value.shape());
    }
    upload();
  }

  Outputs enqueue(Context& context) { return context.enqueue(inputs_, static_cast<CUstream_st*>(gpu_->own_stream())); }

  void upload() {
    for (size_t i = 0; i < host_.size(); ++i) {
      if (memory_[i]) gpu_->copy(memory_[i].get(), bytes_of(host_[i].value), host_[i].value.bytes());
    }
  }

  void download(const Outputs& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].bytes() == 0 || !gpu_->holds(outputs[i].data())) continue;
      results_.resize(std::max(results_.size(), outputs[i].bytes()));
      gpu_->copy(results_.data(), bytes_of(outputs[i]), outputs[i].bytes());
    }
  }

 private:
  static const std::byte* bytes_of(const Value& value) { return static_cast<const std::byte*>(value.data()); }

  detail::GpuMemory gpu_;
  const std::vector<Input>& host_;
  std::vector<Input> inputs_;
  std::vector<runtime::DeviceMemory> memory_;  // for each input; null for one that stays on the host
  std::vector<std::byte> results_;
};

// One context, run again and again.
class Stream {
 public:
  // The first run allocates, and is not timed.
  Stream(const Engine& engine, const std::vector<Input>& inputs, const Schedule& schedule)
      : inputs_(inputs), transfers_(schedule.transfers), context_(engine.context()) {
    if (schedule.gpu) buffers_.emplace(*schedule.gpu, inputs);
    run(Clock::now());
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
    const auto now = [&] { return Milliseconds(Clock::now() - origin).count(); };
    const double start = now();
    if (!buffers_) {
      context_.run(inputs_);
      const double end = now();
      return {start, start, end, end, end};
    }
    if (transfers_) buffers_->upload();
    const double uploaded = transfers_ ? now() : start;
    const Outputs outputs = buffers_->enqueue(context_);
    const double enqueued = now();
    context_.synchronize();
    const double computed = now();
    if (transfers_) buffers_->download(outputs);
    return {start, uploaded, enqueued, computed, transfers_ ? now() : computed};
  }

  const std::vector<Input>& inputs_;
  bool transfers_;
  std::optional<GpuBuffers> buffers_;
  Context context_;
};

}  // namespace

Trace measure(const Engine& engine, const std::vector<Input>& inputs, const Schedule& schedule) {
  std::deque<Stream> streams;
  for (int64_t i = 0; i < schedule.streams; ++i) streams.emplace_back(engine, inputs, schedule);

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
