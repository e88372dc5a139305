#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>

namespace ranvier::cpu {

// As many threads as the process's affinity and its control group's CPU quota allow.
int available_threads();

// The calling thread and `size() - 1` others, which spin for a moment after each job and then sleep.
//
// Each thread is dealt one run of a job's tasks, the same on every call, so that its data stays in its own cache. One
// that finishes takes what others have not started: a thread that has lost its core holds up only the task in hand.
// A result must therefore not depend on which thread runs a task.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  // How many tasks it pays to cut work into that takes one core about `cycles`: 1, 2, ... size(), or a multiple of it.
  int64_t tasks_for(int64_t cycles) const {
    if (size_ == 1 || cycles < 2 * kLeastTaskCycles) return 1;
    if (cycles < size_ * kLeastTaskCycles) return cycles / kLeastTaskCycles;
    return size_ * std::clamp<int64_t>(cycles / (size_ * kSpareTaskCycles), 1, kMostTasksPerThread);
  }

  // Calls body(task, worker) for each task in [0, tasks), and throws what a body throws. No two calls at one time have
  // the same worker, which is below size(). While the pool is busy, another caller runs all its own tasks as worker 0.
  template <class Body>
  void parallel_for(int64_t tasks, Body&& body) {
    if (tasks > 1 && size_ > 1) {
      const auto call = [](const void* context, int64_t task, int worker) {
        (*static_cast<std::remove_reference_t<Body>*>(const_cast<void*>(context)))(task, worker);
      };
      if (try_share(tasks, call, &body)) return;
    }
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
  }

  // Calls body(begin, end, worker) on ranges that cover `count` items, each of which takes about `cycles_each`.
  template <class Body>
  void parallel_ranges(int64_t count, int64_t cycles_each, Body&& body) {
    const int64_t tasks = std::min(count, tasks_for(count * cycles_each));
    if (tasks == 1) return body(int64_t{0}, count, 0);
    parallel_for(tasks,
                 [&](int64_t task, int worker) { body(count * task / tasks, count * (task + 1) / tasks, worker); });
  }

 private:
  class Crew;
  using Call = void (*)(const void* context, int64_t task, int worker);

  // Handing a task over and fetching its results moves some ten cache lines between cores, at 150 cycles each.
  static constexpr int64_t kLeastTaskCycles = 3000;
  // More tasks than threads even out their speeds, but each one starts with cold caches.
  static constexpr int64_t kSpareTaskCycles = 60000;
  static constexpr int64_t kMostTasksPerThread = 8;

  bool try_share(int64_t tasks, Call call, const void* context);

  int size_;
  std::unique_ptr<Crew> crew_;
  // The generation, counted in forks, of the process whose caller has the crew; 0 when it is free.
  std::atomic<uint32_t> holder_{0};
};

}  // namespace ranvier::cpu
