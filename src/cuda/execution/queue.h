#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>

#include "cuda/facilities.h"
#include "runtime/frame.h"
#include "runtime/queue.h"

namespace ranvier::cuda {

// A fault is a record of this many words: who reports it, and then the details.
inline constexpr size_t kFaultWords = 16;
// Reports that a loop saw the stop flag.
inline constexpr int64_t kStoppedFault = -1;

// Whatever can explain a fault that it had a kernel report.
class FaultSource {
 public:
  virtual std::string explain(std::span<const int64_t> details) const = 0;

 protected:
  ~FaultSource() = default;
};

// The streams, staging memory and library handles of one context, which all its executors share.
// The card's context must be current, except for the calls of runtime::Queue.
class Queue final : public runtime::Queue {
 public:
  using Clock = std::chrono::steady_clock;

  Queue(std::shared_ptr<const Facilities> facilities, runtime::Allowance& allowance);
  ~Queue() override;

  const Facilities& facilities() const { return *facilities_; }

  int ordinal() const override { return card_.hardware().ordinal; }
  void* own_stream() const override { return own_.get(); }
  bool holds(const void* data) const override;
  runtime::DeviceMemory allocate(size_t bytes) const override { return card_.allocate(bytes); }
  void copy(std::byte* to, const std::byte* from, size_t bytes) override;
  void wait() override;
  void interrupt() override;

  // ---- Runs. Those of deferred regions lie within another, and need none of this.
  bool is_running() const { return running_; }
  void begin(const runtime::Delivery& delivery);
  void end(bool waits);
  // After an error: stops this run's loops and waits, so that the card touches none of the caller's memory later.
  void abandon() noexcept;
  // Waits, whatever has gone wrong.
  void drain() const noexcept { driver().cuStreamSynchronize(work_); }

  // ---- Work
  // Where work goes now: the run's stream, or one that a Recorder has put in its place.
  CUstream stream() const { return detours_.empty() ? work_ : detours_.back(); }
  bool is_recording() const { return stream() != work_; }
  void launch(const Function& function, const Grid& grid, const Arguments& arguments);
  void zero(std::byte* memory, size_t bytes);
  void copy_on_card(std::byte* to, const std::byte* from, size_t bytes);
  // The host's bytes may change once this returns.
  void upload(std::byte* to, const std::byte* from, size_t bytes);
  void reserve_staging(size_t bytes);
  // The bytes are there after `wait`.
  void download(std::byte* pinned, const std::byte* from, size_t bytes);
  // Waits.
  void read(void* to, const std::byte* from, size_t bytes);
  // Says that the work so far has a loop that may never end.
  void expect_loops() { may_loop_ = run_has_loops_ = true; }

  // Sends work to another stream while it lives.
  class Detour {
   public:
    enum class To : uint8_t { SpareStream, RunsStream };
    Detour(Queue& queue, To to);
    Detour(const Detour&) = delete;
    Detour& operator=(const Detour&) = delete;
    ~Detour() { queue_.detours_.pop_back(); }

   private:
    Queue& queue_;
  };

  // ---- Memory
  // Dropping either waits for the work that may use it. A block is a frame's, and a table is one graph's.
  runtime::DeviceMemory allocate_block(size_t bytes);
  runtime::DeviceMemory allocate_table(size_t bytes);
  // Keeps it until the next wait.
  void retire(runtime::DeviceMemory memory) { retired_.push_back(std::move(memory)); }
  // Changes whenever a block comes or goes, which makes every recorded graph useless.
  int64_t generation() const { return generation_; }
  // Zeroed at first, and good until the next call.
  std::byte* stand_in(size_t bytes);

  // ---- Faults
  FaultSink fault_sink(const FaultSource& source);
  void forget(const FaultSource& source) { fault_sources_.erase(&source); }
  // On the card's side: nonzero when loops should end.
  const std::byte* stop_flag() const { return stop_flag_on_card_; }

  ContextLocal& local(const void* key, std::unique_ptr<ContextLocal> (*make)());

  std::optional<Clock::time_point> tuning_deadline;  // set while preparing

 private:
  struct Signals {
    int64_t stop;
    int64_t fault[kFaultWords];  // a copy of the card's record
  };

  volatile Signals& signals() const { return *reinterpret_cast<Signals*>(signals_.get()); }
  void follow(CUstream follower, CUstream leader);
  void fetch_fault();
  void synchronize();
  [[noreturn]] void raise_fault();

  std::shared_ptr<const Facilities> facilities_;
  const Card& card_;
  runtime::Allowance& allowance_;
  std::shared_ptr<CUstream_st> own_;
  std::shared_ptr<CUevent_st> event_;
  CUstream work_;
  std::vector<std::shared_ptr<CUstream_st>> spare_streams_;  // one for each depth of detour
  std::vector<CUstream> detours_;
  bool running_ = false;
  bool may_loop_ = false;
  bool run_has_loops_ = false;
  bool earlier_run_pending_ = false;  // it did not wait, and nothing has since

  std::shared_ptr<std::byte> staging_;
  size_t staging_bytes_ = 0;
  size_t staging_used_ = 0;  // since the last wait
  runtime::DeviceMemory stand_in_;
  size_t stand_in_bytes_ = 0;
  std::vector<runtime::DeviceMemory> retired_;  // blocks that a graph being recorded may still use
  int64_t generation_ = 0;

  std::shared_ptr<std::byte> signals_;
  const std::byte* stop_flag_on_card_ = nullptr;
  runtime::DeviceMemory fault_record_;
  std::set<const FaultSource*> fault_sources_;
  std::map<const void*, std::unique_ptr<ContextLocal>> locals_;
};

}  // namespace ranvier::cuda
