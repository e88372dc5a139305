#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <unordered_set>

namespace ranvier {

// An element of a string tensor. It points into a pool, so strings move by element size like every other type.
// Null is the empty string, which makes zeroed memory a valid tensor.
using StringElement = const std::string*;

inline std::string_view text_of(StringElement element) { return element ? *element : std::string_view(); }

// Owns the text of string tensors: a module's for its constants, an executor's for one run.
class StringPool {
 public:
  StringElement intern(std::string_view text) {
    const std::lock_guard lock(mutex_);
    return &*texts_.emplace(text).first;
  }
  void clear() {
    const std::lock_guard lock(mutex_);
    texts_.clear();
  }

 private:
  std::mutex mutex_;
  std::unordered_set<std::string> texts_;
};

}  // namespace ranvier
