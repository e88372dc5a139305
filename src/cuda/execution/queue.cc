#include "cuda/execution/queue.h"

#include <cstring>
#include <thread>

namespace ranvier::cuda {
namespace {

using namespace std::chrono_literals;

// While the card takes one piece of a large input, the host copies the next.
constexpr size_t kPiece = size_t{1} << 20;
constexpr size_t kLeastStaging = size_t{64} << 10;
constexpr size_t kMostStaging = size_t{32} << 20;
constexpr size_t kStagingAlignment = 256;

}  // namespace

Queue::Queue(std::shared_ptr<const Facilities> facilities, runtime::Allowance& allowance)
    : facilities_(std::move(facilities)),
      card_(facilities_->card),
      allowance_(allowance),
      own_(card_.make_stream()),
      event_(card_.make_event()),
      work_(own_.get()),
      signals_(card_.allocate_pinned(sizeof(Signals))),
      fault_record_(card_.allocate(kFaultWords * sizeof(int64_t))) {
  const Card::Use use(card_);
  std::memset(signals_.get(), 0, sizeof(Signals));
  CUdeviceptr on_card = 0;
  check(driver().cuMemHostGetDevicePointer(&on_card, signals_.get(), 0), "mapping pinned memory");
  stop_flag_on_card_ = bytes_at(on_card) + offsetof(Signals, stop);
  reserve_staging(kLeastStaging);
  zero(fault_record_.get(), kFaultWords * sizeof(int64_t));
}

Queue::~Queue() {
  const Card::Use use(card_);
  drain();
  locals_.clear();
}

bool Queue::holds(const void* data) const {
  const Card::Use use(card_);
  return card_.holds(data);
}

void Queue::copy(std::byte* to, const std::byte* from, size_t bytes) {
  wait();
  card_.copy(to, from, bytes);
}

void Queue::interrupt() { __atomic_store_n(&signals().stop, 1, __ATOMIC_RELAXED); }

void Queue::follow(CUstream follower, CUstream leader) {
  if (follower == leader) return;
  check(driver().cuEventRecord(event_.get(), leader), "ordering two streams");
  check(driver().cuStreamWaitEvent(follower, event_.get(), 0), "ordering two streams");
}

void Queue::begin(const runtime::Delivery& delivery) {
  // Both are left over from a run that did not wait.
  if (__atomic_load_n(&signals().stop, __ATOMIC_RELAXED) != 0) abandon();
  if (signals().fault[0] != 0) {
    try {
      wait();
    } catch (const Error& error) {
      fail("an earlier run, which did not wait, failed: {}", error.what());
    }
  }
  if (delivery.stream) {
    auto* const stream = static_cast<CUstream>(*delivery.stream);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    check(driver().cuStreamIsCapturing(stream, &status), "looking at the caller's stream");
    if (status != CU_STREAM_CAPTURE_STATUS_NONE) {
      fail("the stream is being captured, and a run cannot be; Ranvier records CUDA graphs of its own");
    }
    follow(stream, own_.get());
    work_ = stream;
  } else if (delivery.on_device) {
    follow(work_, CU_STREAM_LEGACY);  // where a caller who names no stream has most likely computed the inputs
  }
  running_ = true;
}

void Queue::end(bool waits) {
  if (waits) {
    wait();
  } else {
    fetch_fault();
    // The caller's stream may be gone by the next call.
    follow(own_.get(), work_);
    earlier_run_pending_ = true;
  }
  work_ = own_.get();
  running_ = run_has_loops_ = false;
}

void Queue::abandon() noexcept {
  if (run_has_loops_) interrupt();
  // The fault of an earlier run, unless that was stopped, is still to be reported.
  const bool forgets = !earlier_run_pending_ || __atomic_load_n(&signals().stop, __ATOMIC_RELAXED) != 0;
  if (forgets) driver().cuMemsetD8Async(device_pointer(fault_record_.get()), 0, kFaultWords * sizeof(int64_t), work_);
  drain();
  if (forgets) signals().fault[0] = 0;
  __atomic_store_n(&signals().stop, 0, __ATOMIC_RELAXED);
  retired_.clear();
  may_loop_ = running_ = run_has_loops_ = false;
  work_ = own_.get();
}

void Queue::fetch_fault() {
  if (fault_sources_.empty()) return;
  download(signals_.get() + offsetof(Signals, fault), fault_record_.get(), kFaultWords * sizeof(int64_t));
}

// A loop on the card is watched, so that a timeout or Ctrl-C can end it.
void Queue::synchronize() {
  const Clock::time_point start = Clock::now();
  for (Clock::time_point polled = start; may_loop_ && driver().cuStreamQuery(work_) == CUDA_ERROR_NOT_READY;) {
    const Clock::time_point now = Clock::now();
    allowance_.enforce(now);
    if (allowance_.poll && now - polled > 50ms) {
      polled = now;
      allowance_.poll();
    }
    if (now - start > 5ms) std::this_thread::sleep_for(50us);
  }
  check(driver().cuStreamSynchronize(work_), "running");
}

void Queue::wait() {
  const Card::Use use(card_);
  try {
    fetch_fault();
    synchronize();
    may_loop_ = earlier_run_pending_ = false;
    staging_used_ = 0;
    retired_.clear();
    stand_in_.reset();
    stand_in_bytes_ = 0;
    if (signals().fault[0] != 0) raise_fault();
  } catch (...) {
    interrupt();
    if (!running_) abandon();
    throw;
  }
}

void Queue::raise_fault() {
  std::array<int64_t, kFaultWords> record{};
  for (size_t i = 0; i < kFaultWords; ++i) record[i] = signals().fault[i];
  // As Stopped, since it is not the fault of the step that happens to be waiting.
  for (const FaultSource* source : fault_sources_) {
    if (reinterpret_cast<intptr_t>(source) == record[0])
      throw runtime::Stopped(source->explain(std::span(record).subspan(1)));
  }
  throw runtime::Stopped(record[0] == kStoppedFault ? "the run was cancelled" : "a kernel found invalid data");
}

FaultSink Queue::fault_sink(const FaultSource& source) {
  fault_sources_.insert(&source);
  return {reinterpret_cast<int64_t*>(fault_record_.get()), reinterpret_cast<intptr_t>(&source)};
}

void Queue::launch(const Function& function, const Grid& grid, const Arguments& arguments) {
  const auto& [blocks, threads, shared_bytes] = grid;
  if (blocks[0] == 0 || blocks[1] == 0 || blocks[2] == 0) return;
  size_t bytes = arguments.words().size_bytes();
  void* parameter[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<int64_t*>(arguments.words().data()),
                       CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};  // NOLINT(performance-no-int-to-ptr)
  check(driver().cuLaunchKernel(function.handle, blocks[0], blocks[1], blocks[2], threads[0], threads[1], threads[2],
                                shared_bytes, stream(), nullptr, parameter),
        "launching a kernel");
}

void Queue::zero(std::byte* memory, size_t bytes) {
  if (bytes > 0) check(driver().cuMemsetD8Async(device_pointer(memory), 0, bytes, stream()), "clearing memory");
}

void Queue::copy_on_card(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes == 0 || to == from) return;
  check(driver().cuMemcpyDtoDAsync(device_pointer(to), device_pointer(from), bytes, stream()), "copying on the GPU");
}

void Queue::reserve_staging(size_t bytes) {
  bytes = std::min(std::bit_ceil(bytes), kMostStaging);
  if (bytes <= staging_bytes_) return;
  if (staging_used_ > 0) wait();
  staging_ = card_.allocate_pinned(bytes);
  staging_bytes_ = bytes;
}

void Queue::upload(std::byte* to, const std::byte* from, size_t bytes) {
  if (!allowance_.strict) reserve_staging(bytes);
  for (size_t done = 0; done < bytes;) {
    if (staging_used_ == staging_bytes_) wait();
    const size_t piece = std::min({bytes - done, kPiece, staging_bytes_ - staging_used_});
    std::byte* const staged = staging_.get() + staging_used_;
    std::memcpy(staged, from + done, piece);
    check(driver().cuMemcpyHtoDAsync(device_pointer(to + done), staged, piece, work_), "copying to the GPU");
    staging_used_ += round_up(piece, kStagingAlignment);
    done += piece;
  }
}

void Queue::download(std::byte* pinned, const std::byte* from, size_t bytes) {
  if (bytes > 0) check(driver().cuMemcpyDtoHAsync(pinned, device_pointer(from), bytes, work_), "copying from the GPU");
}

void Queue::read(void* to, const std::byte* from, size_t bytes) {
  if (!allowance_.strict) reserve_staging(bytes);
  // The stream has finished with what was staged before it gets to this copy.
  for (size_t done = 0; done < bytes; done += staging_bytes_) {
    const size_t piece = std::min(bytes - done, staging_bytes_);
    download(staging_.get(), from + done, piece);
    wait();
    std::memcpy(static_cast<std::byte*>(to) + done, staging_.get(), piece);
  }
}

Queue::Detour::Detour(Queue& queue, To to) : queue_(queue) {
  const size_t depth = queue.detours_.size();
  while (to == To::SpareStream && queue.spare_streams_.size() <= depth) {
    queue.spare_streams_.push_back(queue.card_.make_stream());
  }
  queue.detours_.push_back(to == To::SpareStream ? queue.spare_streams_[depth].get() : queue.work_);
}

runtime::DeviceMemory Queue::allocate_block(size_t bytes) {
  ++generation_;
  runtime::DeviceMemory memory = allocate_table(bytes);
  std::byte* const data = memory.get();
  return {data, [this, memory = std::move(memory)](std::byte* /*data*/) mutable {
            ++generation_;
            memory.reset();
          }};
}

runtime::DeviceMemory Queue::allocate_table(size_t bytes) {
  runtime::DeviceMemory memory = card_.allocate(bytes);
  std::byte* const data = memory.get();
  return {data, [this, memory = std::move(memory)](std::byte* /*data*/) mutable {
            if (!detours_.empty()) return retired_.push_back(std::move(memory));
            const Card::Use use(card_);
            drain();
            memory.reset();
          }};
}

std::byte* Queue::stand_in(size_t bytes) {
  if (bytes > stand_in_bytes_) {
    bytes = std::max(bytes, stand_in_bytes_ + stand_in_bytes_ / 2);
    if (stand_in_) retired_.push_back(std::move(stand_in_));
    stand_in_bytes_ = 0;
    stand_in_ = card_.allocate(bytes);
    stand_in_bytes_ = bytes;
    zero(stand_in_.get(), bytes);
  }
  return stand_in_.get();
}

ContextLocal& Queue::local(const void* key, std::unique_ptr<ContextLocal> (*make)()) {
  std::unique_ptr<ContextLocal>& made = locals_[key];
  if (!made) made = make();
  return *made;
}

}  // namespace ranvier::cuda
