// Streams and events. Work on one stream runs only as far as something that is waited for depends on it.
#include <chrono>
#include <limits>

#include "cuda/double/driver.h"

namespace ranvier::cuda_double {
namespace {

using Clock = std::chrono::steady_clock;

// A query lets a loop run only so far, so that a caller can stop one that never ends.
constexpr int64_t kTurnsInAQuery = 64;

struct Event {
  bool is_timed = false;
  std::shared_ptr<Stream> stream;  // null until it is recorded
  int64_t position = 0;
  std::shared_ptr<Clock::time_point> time;

  bool is_done() const { return !stream || stream->done >= position; }
};

std::map<CUstream, std::shared_ptr<Stream>>& streams() {
  static auto& all = *new std::map<CUstream, std::shared_ptr<Stream>>;
  return all;
}

Event& event_of(CUevent handle) {
  require_context("a function of events");
  return *reinterpret_cast<Event*>(handle);
}

// Waiting for a stream that is capturing fails, and spoils the capture.
bool spoils_capture(Stream& stream) { return stream.is_invalidated = stream.capture != nullptr; }

}  // namespace

Stream& stream_of(CUstream handle) {
  const int device = current_device();
  if (reinterpret_cast<uintptr_t>(handle) <= 2) {  // null, the legacy stream and the thread's
    static auto& default_stream = *new std::shared_ptr<Stream>(std::make_shared<Stream>());
    return *default_stream;
  }
  const auto found = streams().find(handle);
  if (found == streams().end()) violation("a stream is used that does not exist");
  if (found->second->device != device) violation("a stream is used in the context of another GPU");
  return *found->second;
}

bool Stream::advance(int64_t target, int64_t& turns) {
  if (done >= target) return true;
  const DeviceAccess access;
  for (; done < target; ++done) {
    if (!jobs.front()(turns)) return false;
    jobs.pop_front();
  }
  return true;
}

void Stream::finish() {
  int64_t turns = std::numeric_limits<int64_t>::max();
  advance(submitted(), turns);
}

void enqueue(CUstream handle, const std::string& name, std::function<void()> work) {
  const std::lock_guard lock(big_lock());
  Stream& stream = stream_of(handle);
  const bool is_kernel = !name.empty();
  if (is_kernel && setting("runs kernels", 1) == 0) work = [] {};
  if (stream.capture) return add_captured_node(stream, {std::move(work)});
  if (is_kernel) ++counter("kernel launches");
  stream.jobs.emplace_back([work = std::move(work)](int64_t& /*turns*/) {
    work();
    return true;
  });
}

RANVIER_DRIVER_DOUBLE(cuStreamCreate, 2000, CUstream* handle, unsigned flags) {
  if (flags != CU_STREAM_NON_BLOCKING) violation("only streams that do not wait for the default one are modelled");
  auto stream = std::make_shared<Stream>();
  stream->device = current_device();
  *handle = reinterpret_cast<CUstream>(stream.get());
  streams()[*handle] = std::move(stream);
  ++counter("live objects");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuStreamDestroy, 4000, CUstream handle) {
  if (stream_of(handle).capture) violation("a stream is destroyed while it is capturing");
  streams().erase(handle);
  --counter("live objects");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuStreamSynchronize, 2000, CUstream handle) {
  Stream& stream = stream_of(handle);
  if (spoils_capture(stream)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  stream.finish();
  ++counter("waits");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuStreamQuery, 2000, CUstream handle) {
  Stream& stream = stream_of(handle);
  if (spoils_capture(stream)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  int64_t turns = kTurnsInAQuery;
  return stream.advance(stream.submitted(), turns) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

RANVIER_DRIVER_DOUBLE(cuStreamWaitEvent, 3020, CUstream handle, CUevent event, unsigned flags) {
  Stream& stream = stream_of(handle);
  if (stream.capture) return CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  const Event awaited = event_of(event);
  if (awaited.is_done() || awaited.stream.get() == &stream) return CUDA_SUCCESS;
  stream.jobs.emplace_back([awaited](int64_t& turns) { return awaited.stream->advance(awaited.position, turns); });
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuEventCreate, 2000, CUevent* event, unsigned flags) {
  require_context("cuEventCreate");
  *event = reinterpret_cast<CUevent>(new Event{(flags & CU_EVENT_DISABLE_TIMING) == 0});
  ++counter("live objects");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuEventDestroy, 4000, CUevent event) {
  delete &event_of(event);
  --counter("live objects");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuEventRecord, 2000, CUevent handle, CUstream on) {
  Stream& stream = stream_of(on);
  if (stream.capture) violation("an event is recorded in a capture, and the body of a conditional node can have none");
  Event& event = event_of(handle);
  event.time = std::make_shared<Clock::time_point>();
  enqueue(on, "", [time = event.time] { *time = Clock::now(); });
  event.stream = stream.shared_from_this();
  event.position = stream.submitted();
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuEventSynchronize, 2000, CUevent handle) {
  const Event& event = event_of(handle);
  int64_t turns = std::numeric_limits<int64_t>::max();
  if (event.stream) event.stream->advance(event.position, turns);
  ++counter("waits");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuEventElapsedTime, 2000, float* milliseconds, CUevent first, CUevent second) {
  const Event& start = event_of(first);
  const Event& stop = event_of(second);
  if (!start.is_timed || !stop.is_timed || !start.stream || !stop.stream) return CUDA_ERROR_INVALID_HANDLE;
  if (!start.is_done() || !stop.is_done()) return CUDA_ERROR_NOT_READY;
  *milliseconds = std::chrono::duration<float, std::milli>(*stop.time - *start.time).count();
  ++counter("timings");
  return CUDA_SUCCESS;
}

}  // namespace ranvier::cuda_double
