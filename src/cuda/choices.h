#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "runtime/device.h"

namespace ranvier::cuda {

// The algorithm that an engine uses for each problem that it has met. Any thread may use it.
class Choices {
 public:
  struct Choice {
    size_t index = 0;
    bool timed = false;    // against all the other candidates; only these are saved
    bool has_run = false;  // in this process, so that its library has loaded it
  };

  // `saved` may hold what `save` gave for this hardware.
  explicit Choices(const runtime::Caches& saved);

  std::optional<Choice> find(const std::string& problem) const;
  void set(const std::string& problem, Choice choice);
  void save(runtime::Caches& caches) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Choice> choices_;
};

}  // namespace ranvier::cuda
