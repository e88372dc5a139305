#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "engine/core.h"
#include "engine/values.h"
#include "runtime/executor.h"
#include "runtime/queue.h"

namespace ranvier::detail {

// Turns two threads in one context, which would corrupt it, into an error.
class Occupation {
 public:
  explicit Occupation(std::atomic<bool>& busy);
  Occupation(const Occupation&) = delete;
  Occupation& operator=(const Occupation&) = delete;
  ~Occupation() { busy_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool>& busy_;
};

// For an engine on a GPU.
struct GpuRun {
  std::optional<void*> stream;
  // Tensor results stay on the GPU, each with a runtime::DeviceStorage that the caller may keep.
  bool keeps_results = false;
};

// What stands behind Context, whose header says what each call does.
class Session {
 public:
  explicit Session(std::shared_ptr<const Core> core);

  const Core& core() const { return *core_; }

  std::span<const Value> run(Span<Input> inputs, const GpuRun& gpu = {});
  size_t prepare(const std::map<std::string, Ints>& shapes, bool strict);
  // Of the last run, if it succeeded and nothing has been prepared since.
  std::span<const Value> outputs() const { return outputs_; }

  // What `outputs` are views of.
  std::span<const Datum> results() const { return results_.first(outputs_.size()); }

  // Null on a CPU.
  runtime::Queue* queue() const { return allowance_.queue.get(); }
  void synchronize();

  void set_output(std::string_view name, void* buffer, size_t capacity);
  void set_timeout(std::optional<double> seconds);
  void cancel();

  void set_profiling(bool on) { allowance_.profile = on; }
  std::vector<runtime::StepProfile> profile() const;
  size_t memory_used() const { return allowance_.memory_used; }

 private:
  struct Variant {
    std::vector<size_t> ports;  // of its parameters
    std::vector<Datum> arguments;
    std::unique_ptr<runtime::Executor> executor;
  };

  // Fills `fed_` and `overrides_`.
  void match(Span<Input> inputs);
  // The one for `overrides_`.
  Variant& variant();
  void choose_delivery(Span<Input> inputs, const GpuRun& gpu);
  void publish(std::span<const Datum> results);

  std::shared_ptr<const Core> core_;
  runtime::Allowance allowance_;
  std::map<Overrides, Variant> variants_;
  std::optional<std::chrono::steady_clock::duration> timeout_;
  std::atomic<bool> busy_ = false;

  std::vector<const Value*> fed_;  // for each input port
  Overrides overrides_;
  std::vector<std::span<std::byte>> buffers_;  // the caller's, for each output port
  std::span<const Datum> results_;
  ResultViews views_;
  std::vector<Value> outputs_;
};

// Lends sessions to callers that have none. There are as many as have ever been in use at once.
class SessionPool {
 public:
  explicit SessionPool(std::shared_ptr<const Core> core) : core_(std::move(core)) {}

  // Nobody else gets the session while a copy of this pointer lives. It may outlive the pool.
  std::shared_ptr<Session> borrow() const;

 private:
  std::shared_ptr<const Core> core_;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<Session>> sessions_;
};

}  // namespace ranvier::detail
