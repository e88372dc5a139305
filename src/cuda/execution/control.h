#pragma once

#include "cuda/execution/segment.h"

namespace ranvier::cuda {

// What the actions of loops and branches share.
class ControlAction : public runtime::Action {
 public:
  ControlAction(Frame& frame, const plan::Step& step);

  void prepare() override;
  void invalidate() override;
  void report(std::vector<runtime::StepProfile>& profile) const override;
  // The step inside has named its node, and the loops and branches around it.
  [[noreturn]] void blame(const Error& /*error*/) const override { throw; }

 protected:
  double inner_seconds() const override;
  bool runs_on_card() const { return role_.on_card && queue_.is_recording(); }
  // As a conditional node.
  void record_loop(const std::function<void()>& before_turn = nullptr);

  Frame& gpu_;
  Queue& queue_;
  const Role& role_;
  Control entry_;
  Control end_of_turn_;
  std::vector<Routine> regions_;
};

}  // namespace ranvier::cuda
