// A step of the plan, as one executor runs it.
#pragma once

#include <memory>
#include <vector>

#include "runtime/frame.h"

namespace ranvier::runtime {

class Action {
 public:
  Action(Frame& frame, const plan::Step& step);
  Action(const Action&) = delete;
  Action& operator=(const Action&) = delete;
  virtual ~Action() = default;

  void execute() {
    if (stale_) refresh();
    run();
  }
  // As `execute`, and keeps count of the time.
  void execute_timed();

  // Does what can be done for the input shapes alone.
  virtual void prepare();
  // Forgets the binding, which a failed run may have left half done.
  virtual void invalidate() { stale_ = true; }
  virtual void report(std::vector<StepProfile>& profile) const;

  // Throws `error` again, with the ONNX node that it came from.
  [[noreturn]] virtual void blame(const Error& error) const;

 protected:
  // Called before `run` when a symbol that the step watches has changed; the operands are up to date by then.
  virtual void bind() {}
  virtual void run() = 0;
  virtual double inner_seconds() const { return 0; }

  // An input as the host sees it. A tensor is borrowed.
  void load_datum(size_t input, Datum& datum) const;
  std::span<const Operand> input_operands() const { return std::span(operands_).first(step_.inputs.size()); }
  std::span<const Operand> output_operands() const { return std::span(operands_).subspan(step_.inputs.size()); }
  // Whether the step decides a size of its outputs, which are then not bound ahead.
  bool decides_sizes() const { return step_.task.node && !step_.task.node->symbols.empty(); }

  Frame& frame_;
  const plan::Step& step_;
  const CompiledStep& compiled_;

 private:
  friend class Sequence;

  void refresh();

  bool stale_ = true;
  std::vector<Operand> operands_;
  Ints extents_;  // the shapes and strides that the operands point to
  int64_t calls_ = 0;
  double seconds_ = 0;
};

// The actions of one routine, or of some of its steps.
class Sequence {
 public:
  Sequence(Frame& frame, const plan::Routine& routine) : Sequence(frame, routine, routine.steps) {}
  Sequence(Frame& frame, const plan::Routine& routine, std::span<const plan::Step> steps);

  void run();
  void prepare();
  // As `prepare`, for a region that may not be entered and so may be invalid for these shapes.
  void prepare_if_valid();
  void invalidate();
  void report(std::vector<StepProfile>& profile) const;
  double seconds() const;

 private:
  Frame& frame_;
  const std::string& failure_;
  std::vector<std::unique_ptr<Action>> actions_;
};

std::unique_ptr<Action> make_compute_action(Frame& frame, const plan::Step& step);
std::unique_ptr<Action> make_deferred_action(Frame& frame, const plan::Step& step);
std::unique_ptr<Action> make_control_action(Frame& frame, const plan::Step& step);
std::unique_ptr<Action> make_bookkeeping_action(Frame& frame, const plan::Step& step);

}  // namespace ranvier::runtime
