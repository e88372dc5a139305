// A loop whose sizes change from turn to turn runs on the card in stretches, each of which is one conditional node.
#include <algorithm>

#include "cuda/execution/control.h"
#include "cuda/execution/stretch.h"

namespace ranvier::cuda {
namespace {

// A graph of its own for fewer turns would cost more than it saves.
constexpr int64_t kLeastTurnsAlone = 2;
constexpr int kMostStretchesInAGraph = 4;

class GrowingLoopAction final : public ControlAction {
 public:
  GrowingLoopAction(Frame& frame, const plan::Step& step)
      : ControlAction(frame, step),
        stretches_(frame, {&step, 1}, {[this] { record_stretch(kLeastTurnsAlone); }, [this] { invalidate(); }},
                   role_.lent),
        cells_(frame.schedule.cell_count()) {
    add_rehearsals(step.routines[0]);
  }

  void invalidate() override {
    ControlAction::invalidate();
    for (const auto& [step, action] : rehearsals_) action->invalidate();
  }

 private:
  void add_rehearsals(const plan::Routine& routine) {
    for (const plan::Step& step : routine.steps) {
      if (gpu_.schedule.role(step).varies) rehearsals_[&step] = make_rehearsal_action(gpu_, step);
      for (const plan::Routine& inner : step.routines) add_rehearsals(inner);
    }
  }

  void run() override {
    frame_.set(frame_.slot(step_.turn), 0);
    if (queue_.is_recording()) {
      // The host foresees the last turn, so the loop is part of the graph around it.
      for (int i = 0; i < kMostStretchesInAGraph && goes_on(gpu_, step_); ++i) record_stretch(1);
      if (goes_on(gpu_, step_)) fail<ShapeError>("too many stretches for one graph");
    }
    while (goes_on(gpu_, step_)) {
      if (!stretches_.launch(true)) {
        // What kept these turns from being recorded may not hold for later ones, but trying takes time.
        lead(std::max<int64_t>(frame_.size(step_.turn), 1));
      } else if (role_.waits) {
        take_back_symbols();
      }
    }
    frame_.set(frame_.slot(step_.turns), frame_.size(step_.turn));
  }

  void record_stretch(int64_t least_turns) {
    Stretch stretch(gpu_, step_);
    if (stretch.turns() < least_turns) fail<ShapeError>("too few turns can be foreseen");
    frame_.set(frame_.slot(gpu_.schedule.duties(step_).end), frame_.size(step_.turn) + stretch.turns());
    stretch.make_room();
    stretch.rehearse(rehearsals_);
    record_loop([&] { stretch.table().start_turn(queue_, gpu_.cell(gpu_.schedule.cell_of(step_.turn))); });
    stretch.skip();
  }

  void take_back_symbols() {
    queue_.read(cells_.data(), reinterpret_cast<const std::byte*>(gpu_.cell(0)), std::span(cells_).size_bytes());
    for (const Dim symbol : role_.lent) frame_.set(frame_.slot(symbol), cells_[gpu_.schedule.cell_of(symbol)]);
  }

  void lead(int64_t turns) {
    for (; turns > 0 && goes_on(gpu_, step_); --turns) {
      regions_[0].run();
      frame_.set(frame_.slot(step_.turn), frame_.size(step_.turn) + 1);
      frame_.tick();
    }
  }

  Recordings stretches_;
  Rehearsals rehearsals_;
  Ints cells_;  // a copy of the card's
};

}  // namespace

std::unique_ptr<runtime::Action> make_growing_loop_action(Frame& frame, const plan::Step& step) {
  return std::make_unique<GrowingLoopAction>(frame, step);
}

}  // namespace ranvier::cuda
