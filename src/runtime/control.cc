// Steps that run other steps: loops and branches.
#include "runtime/action.h"

namespace ranvier::runtime {
namespace {

class ControlAction : public Action {
 public:
  ControlAction(Frame& frame, const plan::Step& step) : Action(frame, step), condition_(frame.slot(step.condition)) {
    for (const plan::Routine& routine : step.routines) regions_.emplace_back(frame, routine);
  }

  void prepare() override {
    for (Sequence& region : regions_) region.prepare_if_valid();
  }

  void invalidate() override {
    for (Sequence& region : regions_) region.invalidate();
  }

  void report(std::vector<StepProfile>& profile) const override {
    Action::report(profile);
    for (const Sequence& region : regions_) region.report(profile);
  }

  // The step inside has named its node, and the loops and branches around it.
  [[noreturn]] void blame(const Error& /*error*/) const override { throw; }

 protected:
  double inner_seconds() const override {
    double sum = 0;
    for (const Sequence& region : regions_) sum += region.seconds();
    return sum;
  }

  int condition_;
  std::vector<Sequence> regions_;
};

class LoopAction final : public ControlAction {
 public:
  LoopAction(Frame& frame, const plan::Step& step)
      : ControlAction(frame, step),
        turn_(frame.slot(step.turn)),
        limit_(frame.slot(step.limit)),
        turns_(frame.slot(step.turns)) {}

 private:
  void run() override {
    const int64_t limit = frame_[limit_];
    int64_t turn = 0;
    for (; turn < limit && frame_[condition_] != 0; ++turn) {
      frame_.set(turn_, turn);
      regions_[0].run();
      frame_.tick();
    }
    frame_.set(turns_, turn);
  }

  int turn_;
  int limit_;
  int turns_;
};

class BranchAction final : public ControlAction {
 public:
  using ControlAction::ControlAction;

 private:
  void run() override { regions_[frame_[condition_] != 0 ? 0 : 1].run(); }
};

}  // namespace

std::unique_ptr<Action> make_control_action(Frame& frame, const plan::Step& step) {
  if (step.kind == plan::Step::Kind::Loop) return std::make_unique<LoopAction>(frame, step);
  return std::make_unique<BranchAction>(frame, step);
}

}  // namespace ranvier::runtime
