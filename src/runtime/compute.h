#pragma once

#include "runtime/action.h"

namespace ranvier::runtime {

// What all the ways to run a Compute step share.
class ComputeAction : public Action {
 public:
  using Action::Action;

 protected:
  void bind() override;
  // Sets the symbols among an output's sizes, and makes room for it.
  std::byte* resize(size_t index, IntSpan shape);
  // As `resize`, and fails unless the tensor is what the plan expects.
  std::byte* room_for(size_t index, const Tensor& tensor);

  bool idle_ = false;  // every output is empty
};

}  // namespace ranvier::runtime
