// Steps that run a kernel: the device's, or else the reference's.
#include "runtime/compute.h"

#include <algorithm>

#include "reference/kernels.h"

namespace ranvier::runtime {

void ComputeAction::bind() {
  const auto is_empty = [](const Operand& output) { return output.base && element_count(output.shape) == 0; };
  idle_ = !decides_sizes() && std::ranges::all_of(output_operands(), is_empty);
}

std::byte* ComputeAction::resize(size_t index, IntSpan shape) {
  const plan::View& view = step_.outputs[index].view;
  const Dims& own = step_.task.node->symbols;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (std::ranges::count(own, view.shape[axis]) > 0) frame_.set_checked(view.shape[axis], shape[axis]);
  }
  Memory& memory = frame_.block_of(view.buffer);
  if (decides_sizes() && frame_.is_growing(view.buffer)) frame_.ensure(memory, byte_count(view.dtype, shape));
  return output_operands()[index].data();
}

std::byte* ComputeAction::room_for(size_t index, const Tensor& tensor) {
  const plan::View& view = step_.outputs[index].view;
  std::byte* data = resize(index, tensor.shape);
  // What a callback gives is not to be trusted with the size of a buffer.
  if (const Extents planned = frame_.extents(view.shape); planned != tensor.shape || view.dtype != tensor.dtype) {
    fail("output {} is {}{}, but {}{} was expected", index, name_of(tensor.dtype), to_string(IntSpan(tensor.shape)),
         name_of(view.dtype), to_string(IntSpan(planned)));
  }
  return data;
}

namespace {

class KernelAction final : public ComputeAction, Launch {
 public:
  KernelAction(Frame& frame, const plan::Step& step) : ComputeAction(frame, step), kernel_(compiled_.kernel->clone()) {
    inputs = input_operands();
    outputs = output_operands();
  }

 private:
  void bind() override {
    ComputeAction::bind();
    if (!idle_) kernel_->bind(*this);
  }
  void run() override {
    if (!idle_) kernel_->run(*this);
  }

  int64_t size(Dim dim) const override { return frame_.size(dim); }
  void reserve_scratch(size_t bytes) override { frame_.ensure(frame_.scratch, bytes); }
  std::byte* scratch() const override { return frame_.scratch.data; }
  std::byte* resize_output(size_t index, IntSpan shape) override { return resize(index, shape); }

  std::unique_ptr<Kernel> kernel_;
};

class ReferenceAction final : public ComputeAction, reference::Invocation {
 public:
  ReferenceAction(Frame& frame, const plan::Step& step)
      : ComputeAction(frame, step),
        allocates_(reference::allocates(*step.task.node)),
        inputs_(step.inputs.size()),
        outputs_(step.outputs.size()) {}

 private:
  void run() override {
    if (idle_) return;
    if (allocates_) frame_.permit("allocate memory for an operation on the host");
    for (size_t i = 0; i < inputs_.size(); ++i) load_datum(i, inputs_[i]);
    const ir::Op& op = step_.task.node->op;
    if (op.is<ir::ListMake>() || op.is<ir::ListInsert>()) {
      for (size_t i = 0; i < inputs_.size(); ++i) {
        if (!inputs_[i].is_list()) inputs_[i] = frame_.keep(inputs_[i]);
      }
    }
    reference::run_kernel(*step_.task.node, *this);
    if (allocates_) std::ranges::fill(inputs_, Datum());
  }

  void invalidate() override {
    ComputeAction::invalidate();
    std::ranges::fill(inputs_, Datum());
  }

  const Datum& input(size_t index) const override { return inputs_[index]; }
  int64_t size(Dim dim) const override { return frame_.size(dim); }
  StringPool& strings() override { return frame_.allowance.strings; }

  const Tensor& output(size_t index) override { return output(index, frame_.extents(step_.outputs[index].view.shape)); }

  const Tensor& output(size_t index, const Extents& shape) override {
    Tensor& tensor = outputs_[index];
    tensor.dtype = step_.outputs[index].view.dtype;
    tensor.shape = shape;
    tensor.data = resize(index, shape);
    return tensor;
  }

  void set_output(size_t index, Datum value) override {
    const plan::Place& place = step_.outputs[index];
    if (place.is_box()) {
      frame_.boxes[place.box] = std::move(value);
      return;
    }
    const Tensor& tensor = value.tensor();
    frame_.program.device->copy(room_for(index, tensor), tensor.data, tensor.bytes());
  }

  bool allocates_;
  std::vector<Datum> inputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace

std::unique_ptr<Action> make_compute_action(Frame& frame, const plan::Step& step) {
  if (frame.program.steps.at(&step).kernel) return std::make_unique<KernelAction>(frame, step);
  return std::make_unique<ReferenceAction>(frame, step);
}

}  // namespace ranvier::runtime
