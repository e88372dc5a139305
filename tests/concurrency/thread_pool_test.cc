#include "cpu/thread_pool.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stdexcept>
#include <thread>
#include <vector>

namespace ranvier::cpu {
namespace {

// Also that no two tasks have one worker at the same time.
bool runs_each_task_once(ThreadPool& pool, int64_t tasks) {
  std::vector<std::atomic<int>> runs(tasks);
  std::vector<std::atomic<int>> busy(pool.size());
  pool.parallel_for(tasks, [&](int64_t task, int worker) {
    runs[task] += ++busy.at(worker);
    --busy[worker];
  });
  return std::all_of(runs.begin(), runs.end(), [](const std::atomic<int>& count) { return count == 1; });
}

// Returns only once every thread holds a task.
void meet(ThreadPool& pool) {
  std::atomic<int> arrived = 0;
  pool.parallel_for(pool.size(), [&](int64_t /*task*/, int /*worker*/) {
    for (++arrived; arrived < pool.size();) std::this_thread::yield();
  });
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int round = 0; round < 2000; ++round) ASSERT_TRUE(runs_each_task_once(pool, round % 23));
  }
}

TEST(ThreadPool, RangesCoverEachItemOnce) {
  ThreadPool pool(3);
  for (const int64_t count : {0, 1, 2, 100}) {
    std::vector<int> runs(count);
    pool.parallel_ranges(count, 100000, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t i = begin; i < end; ++i) ++runs[i];
    });
    EXPECT_EQ(runs, std::vector<int>(count, 1));
  }
}

TEST(ThreadPool, KeepsSmallWorkOnTheCaller) {
  const ThreadPool pool(4);
  EXPECT_EQ(pool.tasks_for(100), 1);
  EXPECT_EQ(pool.tasks_for(100000000) % 4, 0);
}

TEST(ThreadPool, WakesThreadsThatSleep) {
  ThreadPool pool(3);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    meet(pool);
    EXPECT_TRUE(runs_each_task_once(pool, 7));
  }
}

TEST(ThreadPool, ASecondCallerWorksAlone) {
  ThreadPool pool(2);
  std::vector<int> workers;
  pool.parallel_for(2, [&](int64_t task, int /*worker*/) {
    if (task > 0) return;
    std::thread([&] { pool.parallel_for(3, [&](int64_t /*task*/, int worker) { workers.push_back(worker); }); }).join();
  });
  EXPECT_EQ(workers, std::vector<int>(3, 0));
}

TEST(ThreadPool, PassesOnWhatATaskThrows) {
  ThreadPool pool(2);
  const auto body = [](int64_t task, int /*worker*/) {
    if (task == 7) throw std::runtime_error("seven");
  };
  EXPECT_THROW(pool.parallel_for(8, body), std::runtime_error);
  EXPECT_TRUE(runs_each_task_once(pool, 8));
}

TEST(ThreadPool, WorksInAForkedChild) {
#ifdef NO_THREADS_AFTER_FORK
  GTEST_SKIP() << "neither TSan nor qemu-user allows new threads after a fork";
#endif
  auto pool = std::make_unique<ThreadPool>(2);
  meet(*pool);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    meet(*pool);
    pool.reset();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(AvailableThreads, FollowsTheAffinity) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(available_threads(), 1);
  }).join();
}

}  // namespace
}  // namespace ranvier::cpu
