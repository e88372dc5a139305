// Steps that look after sizes and memory, and compute nothing.
#include <algorithm>

#include "base/numeric.h"
#include "runtime/action.h"

namespace ranvier::runtime {
namespace {

using plan::Step;

class CheckAction final : public Action {
 public:
  using Action::Action;

 private:
  void bind() override {
    if (frame_.size(step_.check.condition) != 0) return;
    throw ShapeError(ir::describe_failure(step_.check, [&](Dim dim) { return std::to_string(frame_.size(dim)); }));
  }
  void run() override {}
};

// Sizes are worked out on the host, and cross to and from the device through a tensor there.
class WriteSizesAction final : public Action {
 public:
  WriteSizesAction(Frame& frame, const Step& step)
      : Action(frame, step),
        staged_(Tensor::zeros(step.outputs[0].view.dtype, {std::ssize(step.dims)})),
        bytes_(staged_.bytes()) {}

 private:
  void run() override {
    for (int64_t i = 0; i < std::ssize(step_.dims); ++i) set_integer_element(staged_, i, frame_.size(step_.dims[i]));
    frame_.program.device->copy(output_operands()[0].data(), staged_.data, bytes_);
  }

  Tensor staged_;
  size_t bytes_;
};

class ReadSizesAction final : public Action {
 public:
  ReadSizesAction(Frame& frame, const Step& step)
      : Action(frame, step),
        staged_(Tensor::zeros(step.inputs[0].view.dtype, {std::ssize(step.dims)})),
        bytes_(staged_.bytes()) {}

 private:
  void run() override {
    frame_.program.device->copy(staged_.data, input_operands()[0].data(), bytes_);
    for (size_t i = 0; i < step_.dims.size(); ++i) {
      const bool is_condition = staged_.dtype == DType::Bool;
      frame_.set_checked(step_.dims[i], is_condition ? staged_.as<uint8_t>()[i] != 0 : staged_.as<int64_t>()[i]);
    }
  }

  Tensor staged_;
  size_t bytes_;
};

class BoxAction final : public Action {
 public:
  BoxAction(Frame& frame, const Step& step) : Action(frame, step), memory_(frame.new_memory()) {}

 private:
  void bind() override {
    if (!step_.in_loop) frame_.ensure(memory_, byte_count(input_operands()[0].dtype, input_operands()[0].shape));
  }

  void run() override {
    Datum& box = frame_.boxes[step_.outputs[0].box];
    box = {};
    load_datum(0, box);
    Tensor& tensor = box.tensor();
    if (step_.in_loop) {
      // An earlier turn's box may still be in use.
      frame_.permit("allocate memory for a value of unknown rank");
      box = frame_.keep(box);
    } else {
      frame_.program.device->copy(memory_.data, tensor.data, tensor.bytes());
      tensor.data = memory_.data;
    }
  }

  Memory& memory_;
};

class AssignAction final : public Action {
 public:
  AssignAction(Frame& frame, const Step& step) : Action(frame, step), boxes_(step.assignment.boxes.size()) {
    for (const auto& [symbol, value] : step.assignment.symbols) {
      symbols_.push_back({symbol, symbol.range(), frame.slot(symbol), frame.slot(value), 0});
    }
    for (const auto& [read, written] : step.assignment.swaps)
      swaps_.emplace_back(&frame.blocks[read], &frame.blocks[written]);
  }

 private:
  struct Symbol {
    Dim dim;
    Range range;
    int slot;
    int source;
    int64_t value;
  };

  void run() override {
    for (Symbol& symbol : symbols_) symbol.value = frame_[symbol.source];
    for (const Symbol& symbol : symbols_) {
      symbol.range.contains(symbol.value) ? frame_.set(symbol.slot, symbol.value)
                                          : frame_.set_checked(symbol.dim, symbol.value);
    }
    for (size_t i = 0; i < boxes_.size(); ++i) boxes_[i] = frame_.boxes[step_.assignment.boxes[i].second];
    for (size_t i = 0; i < boxes_.size(); ++i) frame_.boxes[step_.assignment.boxes[i].first] = std::move(boxes_[i]);
    for (const auto& [read, written] : swaps_) {
      std::swap(*read, *written);
      // Steps make room only when they are bound, so neither block may turn out smaller than the other was.
      if (read->capacity != written->capacity) equalize(*read, *written);
    }
  }

  void equalize(Memory& full, Memory& spare) {
    if (spare.capacity < full.capacity) {
      frame_.release(spare);
      spare = frame_.allocate(full.capacity);
      return;
    }
    frame_.enlarge(full, spare.capacity);
  }

  void prepare() override {
    for (const auto& [read, written] : swaps_) {
      if (read->capacity != written->capacity) equalize(*read, *written);
    }
  }

  std::vector<Symbol> symbols_;
  std::vector<Datum> boxes_;
  std::vector<std::pair<Memory*, Memory*>> swaps_;
};

class ReserveAction final : public Action {
 public:
  using Action::Action;

 private:
  void run() override { frame_.reserve(step_.reservation, frame_.size(step_.reservation.needed)); }
};

class ArenaAction final : public Action {
 public:
  ArenaAction(Frame& frame, const Step& step)
      : Action(frame, step), arena_(frame.new_memory()), offsets_(frame.blocks.size()) {}

 private:
  void bind() override {
    const plan::Plan& plan = frame_.program.plan;
    const int64_t alignment = frame_.alignment;
    int64_t total = 0;
    for (size_t i = 0; i < plan.blocks.size(); ++i) {
      int64_t bytes = 0;
      for (const int index : plan.blocks[i].buffers) bytes = std::max(bytes, frame_.bytes_of(plan.buffers[index]));
      offsets_[i] = total;
      if (__builtin_add_overflow(total, round_up(bytes, alignment), &total)) {
        fail("the tensors of this run are too large to allocate");
      }
    }
    frame_.ensure(arena_, total);
    for (size_t i = 0; i < plan.blocks.size(); ++i) {
      if (plan.blocks[i].kind == plan::Block::Kind::Arena) frame_.blocks[i].data = arena_.data + offsets_[i];
    }
  }
  void run() override {}

  Memory& arena_;
  Ints offsets_;
};

}  // namespace

std::unique_ptr<Action> make_bookkeeping_action(Frame& frame, const Step& step) {
  switch (step.kind) {
    case Step::Kind::Check: return std::make_unique<CheckAction>(frame, step);
    case Step::Kind::WriteSizes: return std::make_unique<WriteSizesAction>(frame, step);
    case Step::Kind::ReadSizes: return std::make_unique<ReadSizesAction>(frame, step);
    case Step::Kind::Box: return std::make_unique<BoxAction>(frame, step);
    case Step::Kind::Assign: return std::make_unique<AssignAction>(frame, step);
    case Step::Kind::Reserve: return std::make_unique<ReserveAction>(frame, step);
    default: return std::make_unique<ArenaAction>(frame, step);
  }
}

}  // namespace ranvier::runtime
