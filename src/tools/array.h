#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "ranvier/value.h"

namespace ranvier::tools {

// A tensor in the form that an engine takes, which owns its contents.
class Array {
 public:
  // The text of a string tensor is copied.
  explicit Array(const Tensor& tensor);
  Array(Array&&) = default;
  Array& operator=(Array&&) = default;

  Value value() const;

 private:
  Tensor tensor_;
  std::vector<std::string> texts_;
  std::vector<std::string_view> views_;
};

}  // namespace ranvier::tools
