// Steps that look after sizes and boxes. In a graph, a control kernel does the work of those that are on the card.
#include "base/numeric.h"
#include "cuda/execution/stretch.h"

namespace ranvier::cuda {
namespace {

using Kind = plan::Step::Kind;

class BookkeepingAction : public runtime::Action {
 public:
  BookkeepingAction(Frame& frame, const plan::Step& step)
      : Action(frame, step),
        gpu_(frame),
        on_card_(frame.schedule.role(step).on_card),
        control_(frame, frame.schedule.duties(step).control) {}

 protected:
  void run() override { on_card_&& gpu_.queue.is_recording() ? control_.launch() : run_on_host(); }
  virtual void run_on_host() = 0;

  Frame& gpu_;

 private:
  bool on_card_;
  Control control_;
};

class CheckAction final : public BookkeepingAction {
 public:
  using BookkeepingAction::BookkeepingAction;

  void prepare() override {
    if (compiled_.foreseeable) run_on_host();
  }

 private:
  void run_on_host() override {
    if (frame_.size(step_.check.condition) != 0) return;
    throw ShapeError(ir::describe_failure(step_.check, [&](Dim dim) { return std::to_string(frame_.size(dim)); }));
  }
};

class WriteSizesAction final : public BookkeepingAction {
 public:
  using BookkeepingAction::BookkeepingAction;

 private:
  void run_on_host() override {
    for (int64_t i = 0; i < std::ssize(step_.dims); ++i) set_integer_element(staged_, i, frame_.size(step_.dims[i]));
    gpu_.queue.facilities().transfers.write(gpu_.queue, output_operands()[0].data(),
                                            {staged_.data, static_cast<size_t>(staged_.bytes())});
  }

  Tensor staged_ = Tensor::zeros(step_.outputs[0].view.dtype, {std::ssize(step_.dims)});
};

class ReadSizesAction final : public BookkeepingAction {
 public:
  using BookkeepingAction::BookkeepingAction;

 private:
  void run_on_host() override {
    gpu_.queue.read(staged_.data, input_operands()[0].data(), staged_.bytes());
    for (size_t i = 0; i < step_.dims.size(); ++i) {
      const bool is_condition = staged_.dtype == DType::Bool;
      frame_.set_checked(step_.dims[i], is_condition ? staged_.as<uint8_t>()[i] != 0 : staged_.as<int64_t>()[i]);
    }
  }

  Tensor staged_ = Tensor::zeros(step_.inputs[0].view.dtype, {std::ssize(step_.dims)});
};

class BoxAction final : public BookkeepingAction {
 public:
  using BookkeepingAction::BookkeepingAction;

 private:
  void run_on_host() override {
    Datum& box = frame_.boxes[step_.outputs[0].box];
    box = {};
    load_datum(0, box);
    frame_.fetch(box.tensor());
  }
};

class AssignAction final : public BookkeepingAction {
 public:
  AssignAction(Frame& frame, const plan::Step& step)
      : BookkeepingAction(frame, step), values_(step.assignment.symbols.size()), boxes_(step.assignment.boxes.size()) {
    const std::vector<plan::Buffer>& buffers = frame.program.plan.buffers;
    for (const auto& [read, written] : step.assignment.swaps) {
      carried_.push_back({&frame.blocks[read], &*std::ranges::find(buffers, written, &plan::Buffer::block)});
    }
  }

 private:
  struct Carried {
    runtime::Memory* current;
    const plan::Buffer* next;
  };

  void run() override {
    for (const auto& [current, next] : carried_) {
      const int64_t bytes = gpu_.stretch ? gpu_.stretch->most_bytes(*next) : frame_.bytes_of(*next);
      frame_.ensure(*current, bytes);
      if (bytes > 0) gpu_.carried.push_back({current->data, frame_.blocks[next->block].data, bytes});
    }
    BookkeepingAction::run();
    // On the card, the kernel that ends the turn comes first, as it may read a value that this would overwrite.
    if (!ends_turn_on_card_ || !gpu_.queue.is_recording()) gpu_.carry();
  }

  void run_on_host() override {
    const plan::Assignment& all = step_.assignment;
    for (size_t i = 0; i < values_.size(); ++i) values_[i] = frame_.size(all.symbols[i].second);
    for (size_t i = 0; i < values_.size(); ++i) frame_.set_checked(all.symbols[i].first, values_[i]);
    for (size_t i = 0; i < boxes_.size(); ++i) boxes_[i] = frame_.boxes[all.boxes[i].second];
    for (size_t i = 0; i < boxes_.size(); ++i) frame_.boxes[all.boxes[i].first] = std::move(boxes_[i]);
  }

  bool ends_turn_on_card_ = gpu_.schedule.duties(step_).ends_turn_on_card;
  Ints values_;
  std::vector<Datum> boxes_;
  std::vector<Carried> carried_;
};

}  // namespace

std::unique_ptr<runtime::Action> make_bookkeeping_action(Frame& frame, const plan::Step& step) {
  switch (step.kind) {
    case Kind::Check: return std::make_unique<CheckAction>(frame, step);
    case Kind::WriteSizes: return std::make_unique<WriteSizesAction>(frame, step);
    case Kind::ReadSizes: return std::make_unique<ReadSizesAction>(frame, step);
    case Kind::Box: return std::make_unique<BoxAction>(frame, step);
    default: return std::make_unique<AssignAction>(frame, step);
  }
}

}  // namespace ranvier::cuda
