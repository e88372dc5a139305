#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/strings.h"
#include "runtime/program.h"

namespace ranvier::runtime {

// Where a run on a device with memory of its own leaves its tensor results. Lists and strings go to the host.
struct Delivery {
  std::optional<void*> stream;  // the caller's; a run that leaves nothing on the host then does not wait
  bool on_device = false;
  bool to_keep = false;  // on the device, each with a DeviceStorage as its owner
  // The caller's, for each result. A result that fits one on the device goes there, and otherwise to the host.
  std::span<const std::span<std::byte>> buffers;
};

// What one caller allows its executors, shared by those of all the variants and deferred regions that it runs.
struct Allowance {
  std::optional<size_t> memory_limit;
  size_t memory_used = 0;
  // What this run's lists and boxes hold. The caller starts a new count, as they may outlive the run.
  std::shared_ptr<size_t> memory_kept;
  bool strict = false;  // refuse to compile or allocate
  bool profile = false;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  std::atomic<bool> cancelled = false;  // may be set from any thread; the caller clears it
  std::function<void()> poll;           // called every few hundredths of a second during a run; it may throw to stop it
  StringPool strings;                   // of a run's string tensors; the caller clears it
  Delivery delivery;
  std::shared_ptr<Queue> queue;  // made on first need; null on a CPU

  // Throws Stopped where the run has been cancelled or is out of time.
  void enforce(std::chrono::steady_clock::time_point now) const;
};

struct StepProfile {
  std::string kernel;              // starts with "reference." for a plain kernel, and "host." for one off the GPU
  std::vector<std::string> nodes;  // the ONNX nodes that the step computes
  std::string shape;               // of its first output, when it last ran
  int64_t calls = 0;
  double seconds = 0;  // without the steps inside it
};

// Runs a program for one caller at a time, and holds that caller's buffers. It stays usable after any error.
class Executor {
 public:
  // What does the work. A device may bring its own.
  class State {
   public:
    virtual ~State() = default;
    virtual std::span<const Datum> run(std::span<const Datum> inputs) = 0;
    virtual void prepare(std::span<const Datum> inputs) = 0;
    virtual void report(std::vector<StepProfile>& profile) const = 0;
  };

  // Both must outlive it.
  Executor(const Program& program, Allowance& allowance);
  ~Executor();

  // There is one input for each parameter, and the caller has checked its kind, element type, rank and constant sizes.
  // Inputs are borrowed, and may be the last run's results. Results last until the next run.
  std::span<const Datum> run(std::span<const Datum> inputs);

  // Binds and allocates for inputs of these shapes, as far as that is possible without their data, which is not read.
  void prepare(std::span<const Datum> inputs);

  // The steps that ran while `Allowance::profile` was set.
  std::vector<StepProfile> profile() const;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace ranvier::runtime
