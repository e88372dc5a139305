#pragma once

#include "cuda/execution/recorder.h"
#include "cuda/schedule/schedule.h"
#include "runtime/action.h"

namespace ranvier::cuda {

class Stretch;

// A frame whose blocks are on the card.
class Frame final : public runtime::Frame {
 public:
  Frame(const Schedule& used, runtime::Allowance& limits);

  const Schedule& schedule;
  Queue& queue;
  // What the turn that is ending leaves for the next. A graph's addresses are fixed, so it is copied and not swapped.
  std::vector<Transfers::Copy> carried;
  // Of the graph being recorded.
  int64_t recorded_steps = 0;
  bool recorded_loops = false;
  std::vector<runtime::DeviceMemory> recorded_tables;
  Stretch* stretch = nullptr;  // of the growing loop that the step is in

  std::unique_ptr<runtime::Action> make_action(const plan::Step& step) override;
  void copy(std::byte* to, const std::byte* from, size_t bytes) override { queue.copy_on_card(to, from, bytes); }
  void fetch(Tensor& tensor) override;

  // Makes the copies in `carried`.
  void carry();
  const int64_t* cell(int index) const { return reinterpret_cast<const int64_t*>(table_.get()) + index; }

 private:
  runtime::DeviceMemory obtain(size_t bytes) override { return queue.allocate_block(bytes); }

  runtime::DeviceMemory table_;
};

// Launches one control kernel, and explains its faults.
class Control final : FaultSource {
 public:
  Control(Frame& frame, const std::optional<ControlKernel>& kernel) : frame_(frame), kernel_(kernel) {}
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  ~Control() { frame_.queue.forget(*this); }

  // Does nothing where there is no kernel.
  void launch(std::array<Condition, 2> conditions = {}) const;

 private:
  std::string explain(std::span<const int64_t> details) const override { return kernel_->explain(details); }

  Frame& frame_;
  const std::optional<ControlKernel>& kernel_;
};

// The message, after the ONNX node of the step.
std::string blamed_on(const plan::Step& step, const std::string& message);

std::unique_ptr<runtime::Action> make_kernel_action(Frame& frame, const plan::Step& step);
// For a step that varies. It launches nothing, and notes in the stretch's table what it would.
std::unique_ptr<runtime::Action> make_rehearsal_action(Frame& frame, const plan::Step& step);
std::unique_ptr<runtime::Action> make_host_action(Frame& frame, const plan::Step& step);
std::unique_ptr<runtime::Action> make_bookkeeping_action(Frame& frame, const plan::Step& step);
std::unique_ptr<runtime::Action> make_control_action(Frame& frame, const plan::Step& step);
std::unique_ptr<runtime::Action> make_growing_loop_action(Frame& frame, const plan::Step& step);

}  // namespace ranvier::cuda
