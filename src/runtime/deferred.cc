// The step of a deferred region: it picks the program for the ranks and values at hand, and runs that.
#include <algorithm>
#include <deque>

#include "ir/opaque.h"
#include "runtime/action.h"

namespace ranvier::runtime {
namespace {

// Appends all that a lowering may depend on. A run of alike items counts as one, so that a growing list stays the same.
void sign(const Datum& datum, bool with_contents, std::string& signature) {
  if (datum.is_list()) {
    signature += '[';
    size_t previous = signature.size();
    for (const Datum& item : datum.items()) {
      const size_t start = signature.size();
      sign(item, with_contents, signature);
      const std::string_view text = signature;
      if (!with_contents && text.substr(previous, start - previous) == text.substr(start)) {
        signature.resize(start);
      } else {
        previous = start;
      }
    }
    signature += ']';
    return;
  }
  const Tensor& tensor = datum.tensor();
  signature += {'t', static_cast<char>(tensor.dtype), static_cast<char>(tensor.rank())};
  if (!with_contents) return;
  signature.append(reinterpret_cast<const char*>(tensor.shape.data()), tensor.shape.size() * sizeof(int64_t));
  if (tensor.count() > 0) signature.append(tensor.as<const char>(), tensor.bytes());
}

class DeferredAction final : public Action {
 public:
  DeferredAction(Frame& frame, const plan::Step& step)
      : Action(frame, step), region_(*step.task.node->op.as<ir::Deferred>().region), inputs_(step.inputs.size()) {}

  void prepare() override {
    Action::prepare();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (step_.inputs[i].is_box() || region_.depends_on_contents(i)) return;
    }
    if (compiled_.foreseeable) choose_executor().prepare(inputs_);
  }

  void report(std::vector<StepProfile>& profile) const override {
    Action::report(profile);
    for (const Variant& variant : variants_)
      std::ranges::move(variant.executor->profile(), std::back_inserter(profile));
  }

  // Lowering and running the region name the nodes in it.
  [[noreturn]] void blame(const Error& /*error*/) const override { throw; }

 private:
  struct Variant {
    std::string signature;
    std::shared_ptr<const Program> program;
    std::unique_ptr<Executor> executor;
  };

  void run() override {
    if (step_.in_loop) frame_.permit("allocate memory for a value of unknown rank");
    const std::span<const Datum> results = choose_executor().run(inputs_);
    // Results last until the executor's next run, which in a loop is too soon.
    for (size_t i = 0; i < results.size(); ++i)
      frame_.boxes[step_.outputs[i].box] = step_.in_loop ? frame_.keep(results[i]) : results[i];
  }

  double inner_seconds() const override {
    double sum = 0;
    for (const Variant& variant : variants_) {
      for (const StepProfile& step : variant.executor->profile()) sum += step.seconds;
    }
    return sum;
  }

  Executor& choose_executor() {
    signature_.clear();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      load_datum(i, inputs_[i]);
      if (region_.depends_on_contents(i) && step_.inputs[i].is_view()) frame_.fetch(inputs_[i].tensor());
      sign(inputs_[i], region_.depends_on_contents(i), signature_);
    }
    const auto known = std::ranges::find(variants_, signature_, &Variant::signature);
    if (known != variants_.end()) return *known->executor;

    frame_.permit("compile a part of the model whose ranks are known only now");
    std::shared_ptr<const Program> program = frame_.program.variant(*step_.task.node, signature_, inputs_);
    auto executor = std::make_unique<Executor>(*program, frame_.allowance);
    if (variants_.size() == kKeptVariants) variants_.pop_front();
    return *variants_.emplace_back(Variant{signature_, std::move(program), std::move(executor)}).executor;
  }

  const ir::DeferredRegion& region_;
  std::vector<Datum> inputs_;
  std::string signature_;
  std::deque<Variant> variants_;
};

}  // namespace

std::unique_ptr<Action> make_deferred_action(Frame& frame, const plan::Step& step) {
  return std::make_unique<DeferredAction>(frame, step);
}

}  // namespace ranvier::runtime
