// Loops and branches: conditional nodes while a graph is recorded, where they can be, and otherwise led by the host.
#include "cuda/execution/control.h"

#include <algorithm>

namespace ranvier::cuda {
namespace {

// A loop that the host leads is unrolled in a graph. Beyond this, instantiating that takes longer than it saves.
constexpr int64_t kMostRecordedSteps = 20000;
// Nothing can stop a persistent kernel, so a longer loop stays where a timeout can reach it.
constexpr int64_t kMostPersistentTurns = 1 << 20;

class LoopAction final : public ControlAction, LoopLaunch, FaultSource {
 public:
  LoopAction(Frame& frame, const plan::Step& step)
      : ControlAction(frame, step), persistent_(frame.schedule.duties(step).persistent.get()) {}
  ~LoopAction() override { queue_.forget(*this); }

 private:
  void run() override {
    if (persists()) return run_as_one_kernel();
    if (runs_on_card()) return record_loop();
    const int64_t limit = frame_.size(step_.limit);
    int64_t turn = 0;
    for (; turn < limit && frame_.size(step_.condition) != 0; ++turn) {
      frame_.set(frame_.slot(step_.turn), turn);
      regions_[0].run();
      frame_.tick();
      if (queue_.is_recording() && ++gpu_.recorded_steps > kMostRecordedSteps) fail<ShapeError>("too long to unroll");
    }
    frame_.set(frame_.slot(step_.turns), turn);
  }

  bool persists() {
    if (persistent_ == nullptr) return false;
    const int64_t limit = frame_.size(step_.limit);
    return limit > 0 && limit <= kMostPersistentTurns && passes_checks(limit) && persistent_->suits(*this);
  }

  // Where one fails, the loop runs in the usual way up to that turn, and says why.
  bool passes_checks(int64_t limit) {
    for (const plan::Step& step : step_.routines[0].steps) {
      if (step.kind != plan::Step::Kind::Check) continue;
      const int64_t turns = depends_on(step.check.condition, step_.turn) ? limit : 1;
      for (int64_t turn = 0; turn < turns; ++turn) {
        frame_.set(frame_.slot(step_.turn), turn);
        if (frame_.size(step.check.condition) == 0) return false;
      }
    }
    return true;
  }

  void run_as_one_kernel() {
    for (const plan::Step& step : step_.routines[0].steps) {
      for (const plan::Place& output : step.outputs) {
        const plan::Buffer& buffer = frame_.program.plan.buffers[output.view.buffer];
        if (buffer.reserved || !frame_.is_growing(output.view.buffer)) continue;
        frame_.ensure(frame_.blocks[buffer.block], frame_.bytes_of(buffer));
      }
    }
    persistent_->enqueue(*this);
    frame_.set(frame_.slot(step_.turns), frame_.size(step_.limit));
    if (frame_.allowance.profile && !queue_.is_recording()) queue_.wait();
  }

  int64_t size(Dim dim) const override { return frame_.size(dim); }
  int64_t symbol(Dim symbol) const override { return frame_.size(symbol); }
  std::byte* buffer(int index) const override { return frame_.block_of(index).data; }
  void launch(const Function& function, const Grid& grid, const Arguments& arguments) override {
    queue_.launch(function, grid, arguments);
  }
  FaultSink fault_sink() override { return queue_.fault_sink(*this); }
  std::string explain(std::span<const int64_t> details) const override {
    return blamed_on(step_, persistent_->describe_fault({details[0], details[1], details[2]}));
  }

  const PersistentLoop* persistent_;
};

class BranchAction final : public ControlAction {
 public:
  using ControlAction::ControlAction;

 private:
  // A node with two sides needs CUDA 12.8, and two nodes with one side each suit JetPack 6 too.
  void run() override {
    if (!runs_on_card()) return regions_[frame_.size(step_.condition) != 0 ? 0 : 1].run();
    std::array<Condition, 2> taken{};
    for (size_t side = 0; side < 2; ++side) {
      if (has_node(step_.routines[side])) taken[side] = make_condition(queue_);
    }
    entry_.launch(taken);
    for (size_t side = 0; side < 2; ++side) {
      if (!has_node(step_.routines[side])) continue;
      record_conditional(queue_, CU_GRAPH_COND_TYPE_IF, taken[side], [&] { regions_[side].run(); });
    }
  }
};

}  // namespace

ControlAction::ControlAction(Frame& frame, const plan::Step& step)
    : Action(frame, step),
      gpu_(frame),
      queue_(frame.queue),
      role_(frame.schedule.role(step)),
      entry_(frame, frame.schedule.duties(step).control),
      end_of_turn_(frame, frame.schedule.duties(step).end_of_turn) {
  for (const plan::Routine& routine : step.routines) {
    regions_.emplace_back(frame, routine, routine.steps, role_.waits && !role_.on_card);
  }
}

void ControlAction::prepare() {
  for (Routine& region : regions_) region.prepare(false);
}

void ControlAction::invalidate() {
  for (Routine& region : regions_) region.invalidate();
}

void ControlAction::report(std::vector<runtime::StepProfile>& profile) const {
  Action::report(profile);
  for (const Routine& region : regions_) region.report(profile);
}

double ControlAction::inner_seconds() const {
  double sum = 0;
  for (const Routine& region : regions_) sum += region.seconds();
  return sum;
}

void ControlAction::record_loop(const std::function<void()>& before_turn) {
  const Condition going = make_condition(queue_);
  entry_.launch({going});
  record_conditional(queue_, CU_GRAPH_COND_TYPE_WHILE, going, [&] {
    if (before_turn) before_turn();
    regions_[0].run();
    end_of_turn_.launch({going});
    gpu_.carry();
  });
  gpu_.recorded_loops = true;
}

std::unique_ptr<runtime::Action> make_control_action(Frame& frame, const plan::Step& step) {
  if (step.kind == plan::Step::Kind::Loop) return std::make_unique<LoopAction>(frame, step);
  return std::make_unique<BranchAction>(frame, step);
}

}  // namespace ranvier::cuda
