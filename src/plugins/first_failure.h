#pragma once

#include <exception>

namespace ranvier::plugins {

// No exception may cross a plugin's frames, so the first waits here until the plugin has returned.
class FirstFailure {
 public:
  template <class Work>
  void guard(const Work& work) {
    try {
      work();
    } catch (...) {
      if (!thrown_) thrown_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (thrown_) std::rethrow_exception(thrown_);
  }

 private:
  std::exception_ptr thrown_;
};

}  // namespace ranvier::plugins
