// The action of a step that has a kernel on the card.
#include "cuda/execution/frame.h"
#include "cuda/execution/reach.h"
#include "cuda/execution/stretch.h"
#include "cuda/execution/tuner.h"
#include "runtime/compute.h"
#include "shape/expr.h"

namespace ranvier::cuda {
namespace {

using runtime::Operand;

constexpr int64_t kWidestAccess = 16;
constexpr int64_t kPlaceAlignment = 256;
constexpr int64_t kNoOffset = 0;

int64_t alignment_of(int64_t value) {
  return int64_t{1} << std::countr_zero(static_cast<uint64_t>(value | kWidestAccess));
}

// What divides a Dim, whichever values the card gives to its symbols.
int64_t alignment_of(const Frame& frame, Dim dim) {
  if (!frame.schedule.roles().moves(dim)) return alignment_of(frame.size(dim));
  const Expr& expr = *dim.expr();
  int64_t alignment = 1;
  if (expr.kind == Expr::Kind::Sum) {
    alignment = alignment_of(expr.constant);
    for (size_t i = 0; i < expr.operands.size(); ++i) {
      alignment = std::min(alignment, alignment_of(expr.coefficients[i]) * alignment_of(frame, expr.operands[i]));
    }
  } else if (expr.kind == Expr::Kind::Product) {
    for (const Dim factor : expr.operands) alignment = alignment_of(alignment * alignment_of(frame, factor));
  }
  return alignment;
}

class KernelAction final : public runtime::ComputeAction, Launch, FaultSource {
 public:
  KernelAction(Frame& frame, const plan::Step& step, bool rehearses)
      : ComputeAction(frame, step),
        gpu_(frame),
        queue_(frame.queue),
        duties_(frame.schedule.duties(step)),
        rehearses_(rehearses),
        kernel_(rehearses ? duties_.varying->clone() : compiled_.kernel->clone()),
        staging_(frame.new_memory()) {
    for (const auto& some : {input_operands(), output_operands()}) own_.insert(own_.end(), some.begin(), some.end());
    lent_ = own_;
    places_.resize(own_.size());
    alignments_.resize(own_.size());
    inputs = std::span(lent_).first(step.inputs.size());
    outputs = std::span(lent_).subspan(step.inputs.size());
  }
  ~KernelAction() override { queue_.forget(*this); }

  void prepare() override {
    Action::prepare();
    if (compiled_.foreseeable && !idle_ && is_cold_) warm_up_on_stand_ins();
  }

 private:
  Step& kernel() const { return static_cast<Step&>(*kernel_); }
  bool moves(size_t index) const { return duties_.cells[index] >= 0 && queue_.is_recording(); }

  // Where the card may move an operand, it is bound for that, so that being recorded later changes nothing.
  int64_t present_alignment(size_t index) const {
    const Operand& operand = own_[index];
    if (!operand.base) return kWidestAccess;
    const int64_t of_base = alignment_of(reinterpret_cast<intptr_t>(*operand.base));
    if (duties_.cells[index] < 0) return std::min(of_base, alignment_of(*operand.offset));
    return std::min(of_base,
                    std::max(alignment_of(gpu_, duties_.offsets[index]), alignment_of(size_of(operand.dtype))));
  }

  void bind() override {
    ComputeAction::bind();
    if (idle_) return;
    lent_ = own_;
    for (size_t i = 0; i < own_.size(); ++i) alignments_[i] = present_alignment(i);
    kernel().configure(*this);
    is_cold_ = kernel().calls_library();
  }

  void run() override {
    if (duties_.varying && gpu_.stretch && !rehearses_) return gpu_.stretch->table().launch(queue_, step_);
    if (idle_) return;
    for (size_t i = 0; i < own_.size(); ++i) {
      if (present_alignment(i) < alignments_[i]) bind();
    }
    if (rehearses_) return kernel().enqueue(*this);
    if (!queue_.is_recording()) {
      if (is_cold_) kernel().warm_up(*this);
      is_cold_ = false;
      kernel().enqueue(*this);
      if (frame_.allowance.profile) queue_.wait();
      return;
    }
    ++gpu_.recorded_steps;
    if (is_cold_) warm_up_on_stand_ins();
    kernel().calls_library() ? enqueue_at_fixed_places() : kernel().enqueue(*this);
  }

  // Lends the kernel other memory for the operands that `is_moved` picks, from one piece that `room` gives.
  template <class IsMoved, class Room>
  void move_operands(IsMoved is_moved, Room room) {
    const auto lay_out = [&](std::byte* start) {
      int64_t end = 0;
      for (size_t i = 0; i < own_.size(); ++i) {
        if (!own_[i].base || !is_moved(i)) continue;
        const Reach reach(own_[i]);
        end = round_up(end + reach.before, kPlaceAlignment);
        if (start) {
          places_[i] = start + end;
          lent_[i].base = &places_[i];
          lent_[i].offset = &kNoOffset;
        }
        end += std::max<int64_t>(reach.bytes - reach.before, 1);
      }
      return end;
    };
    if (const int64_t bytes = lay_out(nullptr); bytes > 0) lay_out(room(bytes));
  }

  // The real operands may hold data that is still needed, or not exist yet.
  void warm_up_on_stand_ins() {
    const Queue::Detour detour(queue_, Queue::Detour::To::RunsStream);
    const auto is_weight = [&](size_t i) {
      const plan::Plan& plan = frame_.program.plan;
      return i < inputs.size() && duties_.offsets[i].is_constant() &&
             plan.blocks[plan.buffers[step_.inputs[i].view.buffer].block].kind == plan::Block::Kind::Constant;
    };
    move_operands([&](size_t i) { return !is_weight(i); }, [&](size_t bytes) { return queue_.stand_in(bytes); });
    kernel().warm_up(*this);
    lent_ = own_;
    is_cold_ = false;
  }

  void enqueue_at_fixed_places() {
    const Transfers& transfers = queue_.facilities().transfers;
    move_operands([&](size_t i) { return moves(i); },
                  [&](size_t bytes) {
                    frame_.ensure(staging_, bytes);
                    return staging_.data;
                  });
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (moves(i)) transfers.copy_strided(queue_, {places_[i]}, address(own_[i]), own_[i]);
    }
    kernel().enqueue(*this);
    for (size_t i = inputs.size(); i < own_.size(); ++i) {
      if (moves(i)) transfers.copy_strided(queue_, address(own_[i]), {places_[i]}, own_[i]);
    }
    lent_ = own_;
  }

  // A kernel may hold a copy of an operand, so one is known by what it points to.
  static size_t index_in(const std::vector<Operand>& operands, const Operand& operand) {
    return std::ranges::find_if(
               operands,
               [&](const Operand& each) { return each.base == operand.base && each.offset == operand.offset; }) -
           operands.begin();
  }

  Address address(const Operand& operand) const override {
    if (!operand.base) return {};
    const size_t index = index_in(own_, operand);
    if (index < own_.size() && moves(index)) return {*operand.base, gpu_.cell(duties_.cells[index])};
    return {operand.data()};
  }
  int alignment(const Operand& operand) const override {
    return static_cast<int>(alignments_.at(index_in(lent_, operand)));
  }

  int64_t size(Dim dim) const override { return frame_.size(dim); }
  void reserve_scratch(size_t bytes) override { frame_.ensure(frame_.scratch, bytes); }
  std::byte* scratch() const override { return frame_.scratch.data; }
  std::byte* resize_output(size_t index, IntSpan shape) override { return resize(index, shape); }

  void launch(const Function& function, const Grid& grid, const Arguments& arguments) override {
    if (rehearses_) return gpu_.stretch->table().note(step_, function, grid, arguments);
    queue_.launch(function, grid, arguments);
  }
  CUstream_st* stream() const override { return queue_.stream(); }
  void zero(std::byte* memory, size_t bytes) override { queue_.zero(memory, bytes); }
  void read(void* to, const std::byte* from, size_t bytes) override { queue_.read(to, from, bytes); }
  ContextLocal& local(const void* key, std::unique_ptr<ContextLocal> (*make)()) override {
    return queue_.local(key, make);
  }
  size_t choose(const std::string& problem, size_t count, const std::function<void(size_t)>& enqueue) override {
    return choose_algorithm(queue_, problem, count, enqueue);
  }

  FaultSink fault_sink() override { return queue_.fault_sink(*this); }
  std::string explain(std::span<const int64_t> details) const override {
    return blamed_on(step_, kernel().describe_fault({details[0], details[1], details[2]}));
  }

  Frame& gpu_;
  Queue& queue_;
  const Duties& duties_;
  bool rehearses_;
  std::unique_ptr<runtime::Kernel> kernel_;
  std::vector<Operand> own_;   // the inputs, then the outputs
  std::vector<Operand> lent_;  // as the kernel sees them
  std::vector<std::byte*> places_;
  Ints alignments_;  // for which the kernel is bound
  runtime::Memory& staging_;
  bool is_cold_ = false;
};

}  // namespace

std::unique_ptr<runtime::Action> make_kernel_action(Frame& frame, const plan::Step& step) {
  return std::make_unique<KernelAction>(frame, step, false);
}

std::unique_ptr<runtime::Action> make_rehearsal_action(Frame& frame, const plan::Step& step) {
  return std::make_unique<KernelAction>(frame, step, true);
}

}  // namespace ranvier::cuda
