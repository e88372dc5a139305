#include <sched.h>

#include <fstream>
#include <string>
#include <thread>

#include "base/extents.h"
#include "cpu/thread_pool.h"

namespace ranvier::cpu {
namespace {

constexpr int64_t kNoLimit = INT32_MAX;

// The whole cores that one control group may use. "max" and -1, which mean no quota, both leave it below 1.
int64_t quota_of(const std::string& folder, bool unified) {
  int64_t quota = 0;
  int64_t period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? divide_up(quota, period) : kNoLimit;
}

// The least quota of the process's control groups and of those above them.
int64_t quota() {
  int64_t least = kNoLimit;
  std::ifstream groups("/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      least = std::min(least, quota_of(root + path, unified));
    }
  }
  return least;
}

}  // namespace

int available_threads() {
  cpu_set_t allowed;
  const int64_t cores =
      sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency();
  return static_cast<int>(std::max<int64_t>(1, std::min(cores, quota())));
}

}  // namespace ranvier::cpu
