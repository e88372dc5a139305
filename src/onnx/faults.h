#pragma once

#include <string>
#include <vector>

#include "base/error.h"

namespace ranvier::onnx {

// Collects what is wrong with a model, so that its author sees everything at once.
class Faults {
 public:
  bool empty() const { return messages_.empty(); }

  void add(std::string message);
  // Takes what `error` says, after `place` unless it came from `raise` and so names its places already.
  void add(const std::string& place, const Error& error);

  // Throws unless empty: a ShapeError where all the faults are, so that a branch can still put off failing.
  void raise() const;
  // Throws unless empty, with a message for the user.
  void report(const std::string& label) const;

 private:
  std::vector<std::string> messages_;
  bool only_shapes_ = true;
};

}  // namespace ranvier::onnx
