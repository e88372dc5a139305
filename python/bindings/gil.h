#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace ranvier::python {

class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (const abi::__forced_unwind&) {
      // Python is exiting, and ends a daemon thread by unwinding it, which would abort the process.
      for (;;) pause();
    }
  }

 private:
  PyThreadState* state_;
};

template <class Work>
auto without_gil(const Work& work) {
  const ReleasedGil released;
  return work();
}

}  // namespace ranvier::python
