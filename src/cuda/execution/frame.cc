#include "cuda/execution/frame.h"

namespace ranvier::cuda {

Frame::Frame(const Schedule& used, runtime::Allowance& limits)
    : runtime::Frame(used.program(), limits), schedule(used), queue(static_cast<Queue&>(*limits.queue)) {
  alignment = 256;
  size_t swaps = 0;
  for (const auto& [step, compiled] : program.steps) swaps = std::max(swaps, step->assignment.swaps.size());
  carried.reserve(swaps);
  if (const size_t bytes = schedule.cell_count() * sizeof(int64_t); bytes > 0) {
    table_ = queue.allocate_block(bytes);
    queue.zero(table_.get(), bytes);
  }
}

std::unique_ptr<runtime::Action> Frame::make_action(const plan::Step& step) {
  using Kind = plan::Step::Kind;
  switch (step.kind) {
    case Kind::Compute:
      return program.steps.at(&step).kernel ? make_kernel_action(*this, step) : make_host_action(*this, step);
    case Kind::Loop:
    case Kind::Branch:
      return schedule.role(step).lent.empty() ? cuda::make_control_action(*this, step)
                                              : make_growing_loop_action(*this, step);
    case Kind::Deferred:
    case Kind::Reserve:
    case Kind::LayOutArena: return runtime::Frame::make_action(step);
    default: return cuda::make_bookkeeping_action(*this, step);
  }
}

void Frame::fetch(Tensor& tensor) {
  permit("allocate memory for an operation on the host");
  const Tensor on_card = std::exchange(tensor, Tensor::allocate(tensor.dtype, tensor.shape));
  queue.read(tensor.data, on_card.data, tensor.bytes());
  if (!allowance.memory_limit) return;
  // It may end up in a list, and is counted for as long as it lives.
  tensor = keep(Tensor{tensor.dtype, tensor.shape, tensor.data}).tensor();
}

void Frame::carry() {
  queue.facilities().transfers.copy(queue, carried);
  carried.clear();
}

void Control::launch(std::array<Condition, 2> conditions) const {
  if (!kernel_) return;
  Arguments arguments;
  arguments.pointer(frame_.cell(0)).fault(frame_.queue.fault_sink(*this)).pointer(frame_.queue.stop_flag());
  for (const Condition condition : conditions) arguments.integer(static_cast<int64_t>(condition));
  for (const Dim dim : kernel_->given) arguments.integer(frame_.size(dim));
  for (const int buffer : kernel_->buffers) arguments.pointer(frame_.block_of(buffer).data);
  frame_.queue.launch(*kernel_->function, {}, arguments);
}

std::string blamed_on(const plan::Step& step, const std::string& message) {
  if (step.origins.empty() || step.origins[0] == nullptr) return message;
  return fmt::format("{}: {}", ir::describe(step.origins[0]), message);
}

}  // namespace ranvier::cuda
