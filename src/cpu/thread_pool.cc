#include "cpu/thread_pool.h"

#include <hwy/cache_control.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <exception>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

namespace ranvier::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Longer than the gap between two steps of a model. After it, a waiting thread offers its core to any other.
constexpr auto kSpinTime = std::chrono::microseconds(40);
// Longer than the gap between two runs in a tight loop, since waking a thread takes some 50 microseconds.
constexpr auto kAwakeTime = std::chrono::microseconds(1000);

std::atomic<uint32_t> process_generation{1};

// Whether `ready` came true within `patience`.
template <class Ready>
bool spin_until(const Ready& ready, Clock::duration patience) {
  constexpr int kPollsPerClockReading = 64;
  Clock::time_point start;
  for (bool first = true;; first = false) {
    for (int poll = 0; poll < kPollsPerClockReading; ++poll) {
      if (ready()) return true;
      hwy::Pause();
    }
    const Clock::time_point now = Clock::now();
    if (first) start = now;
    if (now - start > patience) return false;
    if (now - start > kSpinTime) sched_yield();
  }
}

void futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

}  // namespace

class ThreadPool::Crew {
 public:
  explicit Crew(int size) : seats_(size) {
    try {
      for (int worker = 1; worker < size; ++worker) threads_.emplace_back([this, worker] { serve(worker); });
    } catch (const std::system_error&) {
      // The tasks of a thread that the system refused are taken by the others.
    }
  }

  ~Crew() {
    stopping_ = true;
    for (Seat& seat : seats_) seat.wake();
    for (std::thread& thread : threads_) thread.join();
  }

  uint32_t generation() const { return generation_; }

  std::exception_ptr run(int64_t tasks, Call call, const void* context) {
    const int64_t seats = std::min<int64_t>(tasks, seats_.size());
    const bool spare = tasks > seats;
    for (int64_t index = 1; index < seats; ++index) {
      seats_[index].deal(tasks * index / seats, tasks * (index + 1) / seats, call, context, spare);
    }
    if (spare) {
      seats_[0].deal(0, tasks / seats, call, context, spare);
    } else {
      perform(call, context, 0, 0);
    }
    for (int64_t index = spare ? 0 : 1; index < seats; ++index) drain(index, 0);
    for (int64_t index = 0; index < seats; ++index) {
      spin_until([&] { return seats_[index].unfinished.load(std::memory_order_acquire) == 0; }, Clock::duration::max());
    }
    if (!failed_.load(std::memory_order_relaxed)) return nullptr;
    failed_ = false;
    return std::exchange(failure_, nullptr);
  }

 private:
  // One thread's share of the job. Two cache lines wide, because processors fetch them in pairs.
  struct alignas(128) Seat {
    std::atomic<uint64_t> unstarted{0};  // the first task in the low half, and the end in the high half
    std::atomic<uint32_t> unfinished{0};
    std::atomic<uint32_t> asleep{0};
    // Read only by a thread that holds one of the tasks, so the job is never replaced meanwhile.
    Call call = nullptr;
    const void* context = nullptr;
    bool job_has_spare_tasks = false;

    static bool holds_tasks(uint64_t range) { return static_cast<uint32_t>(range) != range >> 32; }

    void deal(uint64_t begin, uint64_t end, Call job, const void* job_context, bool spare) {
      call = job;
      context = job_context;
      job_has_spare_tasks = spare;
      unfinished.store(end - begin, std::memory_order_relaxed);
      unstarted = begin | end << 32;
      wake();
    }

    // The owner takes from the front and others from the back. Negative where nothing is left.
    int64_t take(bool owner) {
      uint64_t range = unstarted.load(std::memory_order_relaxed);
      while (holds_tasks(range)) {
        const uint64_t rest = owner ? range + 1 : range - (uint64_t{1} << 32);
        if (unstarted.compare_exchange_weak(range, rest)) return owner ? static_cast<uint32_t>(range) : rest >> 32;
      }
      return -1;
    }

    void wake() {
      if (asleep != 0 && asleep.exchange(0) != 0) futex(asleep, FUTEX_WAKE_PRIVATE, 1);
    }
  };

  void perform(Call call, const void* context, int64_t task, int worker) {
    try {
      call(context, task, worker);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  // Runs a seat's tasks until none is left to start, and says whether other seats are worth a look.
  bool drain(int64_t index, int worker) {
    Seat& seat = seats_[index];
    bool spare = false;
    for (int64_t task = 0; (task = seat.take(index == worker)) >= 0;) {
      spare = seat.job_has_spare_tasks;
      perform(seat.call, seat.context, task, worker);
      seat.unfinished.fetch_sub(1, std::memory_order_release);
    }
    return spare;
  }

  void serve(int worker) {
    Seat& seat = seats_[worker];
    const auto called = [&] { return Seat::holds_tasks(seat.unstarted) || stopping_; };
    while (!stopping_) {
      if (!spin_until(called, kAwakeTime)) {
        seat.asleep = 1;
        if (!called()) futex(seat.asleep, FUTEX_WAIT_PRIVATE, 1);
        seat.asleep = 0;
      }
      if (!drain(worker, worker)) continue;
      for (size_t step = 1; step < seats_.size(); ++step) drain((worker + step) % seats_.size(), worker);
    }
  }

  const uint32_t generation_ = process_generation;
  std::vector<Seat> seats_;
  std::vector<std::thread> threads_;
  std::atomic<bool> stopping_{false};
  std::atomic<bool> failed_{false};
  std::exception_ptr failure_;
};

ThreadPool::ThreadPool(int threads) : size_(std::max(threads, 1)), crew_(std::make_unique<Crew>(size_)) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++process_generation; });
}

ThreadPool::~ThreadPool() {
  // The threads of a crew from before a fork do not exist here, and cannot be joined.
  if (crew_->generation() != process_generation) std::ignore = crew_.release();
}

bool ThreadPool::try_share(int64_t tasks, Call call, const void* context) {
  const uint32_t generation = process_generation.load(std::memory_order_relaxed);
  if (tasks > INT32_MAX || holder_.exchange(generation, std::memory_order_acquire) == generation) return false;
  if (crew_->generation() != generation) {
    auto fresh = std::make_unique<Crew>(size_);
    std::ignore = crew_.release();
    crew_ = std::move(fresh);
  }
  const std::exception_ptr failure = crew_->run(tasks, call, context);
  holder_.store(0, std::memory_order_release);
  if (failure) std::rethrow_exception(failure);
  return true;
}

}  // namespace ranvier::cpu
