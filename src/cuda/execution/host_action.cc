// The action of a step that the card has no kernel for. Its inputs come to the host, and its outputs go back.
#include <cstring>

#include "cuda/execution/frame.h"
#include "cuda/execution/reach.h"
#include "reference/kernels.h"
#include "reference/rows.h"
#include "reference/strided.h"
#include "runtime/compute.h"

namespace ranvier::cuda {
namespace {

using runtime::Operand;

class NodeAction final : public runtime::ComputeAction, reference::Invocation {
 public:
  NodeAction(Frame& frame, const plan::Step& step) : ComputeAction(frame, step), queue_(frame.queue) {}

  void invalidate() override {
    ComputeAction::invalidate();
    inputs_.clear();
  }

 private:
  void run() override {
    if (idle_) return;
    frame_.permit("allocate memory for an operation on the host");
    inputs_.assign(step_.inputs.size(), {});
    outputs_.assign(step_.outputs.size(), {});
    for (size_t i = 0; i < inputs_.size(); ++i) {
      load_datum(i, inputs_[i]);
      if (step_.inputs[i].is_view()) frame_.fetch(inputs_[i].tensor());
    }
    reference::run_kernel(*step_.task.node, *this);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (outputs_[i].owner) set_output(i, outputs_[i]);
    }
    inputs_.clear();
    outputs_.clear();
  }

  const Datum& input(size_t index) const override { return inputs_[index]; }
  int64_t size(Dim dim) const override { return frame_.size(dim); }
  StringPool& strings() override { return frame_.allowance.strings; }

  const Tensor& output(size_t index) override { return output(index, frame_.extents(step_.outputs[index].view.shape)); }
  const Tensor& output(size_t index, const Extents& shape) override {
    resize(index, shape);  // a later output's shape may have the same symbols
    return outputs_[index] = Tensor::allocate(step_.outputs[index].view.dtype, shape);
  }

  void set_output(size_t index, Datum value) override {
    if (step_.outputs[index].is_box()) {
      frame_.boxes[step_.outputs[index].box] = std::move(value);
    } else {
      queue_.upload(room_for(index, value.tensor()), value.tensor().data, value.tensor().bytes());
    }
  }

  Queue& queue_;
  std::vector<Datum> inputs_;
  std::vector<Tensor> outputs_;
};

class FormulaAction final : public runtime::ComputeAction {
 public:
  FormulaAction(Frame& frame, const plan::Step& step) : ComputeAction(frame, step), queue_(frame.queue) {}

 private:
  void run() override {
    if (idle_) return;
    frame_.permit("allocate memory for an operation on the host");
    const plan::Formula& formula = step_.task.formula;
    const Extents shape = output_operands()[0].shape;
    std::vector<Tensor> registers;
    for (const Operand& input : input_operands()) {
      registers.push_back(spread(input, fetch(input).data + Reach(input).before, shape));
    }
    for (const Tensor& constant : formula.constants)
      registers.push_back(spread({constant.dtype}, constant.data, shape));
    for (const auto& [map, operands] : formula.instructions) {
      const Tensor result = Tensor::allocate(formula.registers[registers.size()], shape);
      const auto operand = [&, &of = operands](size_t i) { return i < of.size() ? registers[of[i]].data : nullptr; };
      reference::row_function(map, registers[operands.back()].dtype)(result.data, operand(0), operand(1), operand(2),
                                                                     result.count());
      registers.push_back(result);
    }
    for (size_t i = 0; i < formula.outputs.size(); ++i) store(registers[formula.outputs[i]], output_operands()[i]);
  }

  // All the bytes among which the operand's elements lie.
  Tensor fetch(const Operand& operand) const {
    const Reach reach(operand);
    Tensor bytes{DType::UInt8, {reach.bytes}, operand.data() - reach.before};
    frame_.fetch(bytes);
    return bytes;
  }

  static Tensor spread(const Operand& layout, const std::byte* data, const Extents& shape) {
    Extents strides = Extents::filled(shape.size() - layout.strides.size(), 0);
    for (const int64_t stride : layout.strides) strides.push_back(stride);
    Tensor dense = Tensor::allocate(layout.dtype, shape);
    move(dense.data, dense_strides(shape), data, strides, dense);
    return dense;
  }

  void store(const Tensor& dense, const Operand& output) {
    const Reach reach(output);
    const Tensor bytes = fetch(output);
    move(bytes.data + reach.before, output.strides, dense.data, dense_strides(dense.shape), dense);
    queue_.upload(output.data() - reach.before, bytes.data, reach.bytes);
  }

  static void move(std::byte* to, const Extents& to_strides, const std::byte* from, const Extents& from_strides,
                   const Tensor& like) {
    const auto size = static_cast<int64_t>(size_of(like.dtype));
    reference::Rows<2>(like.shape, to_strides, from_strides).for_each_element([&](const auto& at) {
      std::memcpy(to + at[0] * size, from + at[1] * size, size);
    });
  }

  Queue& queue_;
};

}  // namespace

std::unique_ptr<runtime::Action> make_host_action(Frame& frame, const plan::Step& step) {
  if (step.task.kind == plan::Task::Kind::Formula) return std::make_unique<FormulaAction>(frame, step);
  return std::make_unique<NodeAction>(frame, step);
}

}  // namespace ranvier::cuda
