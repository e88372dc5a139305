#include "passes/passes.h"
#include "passes/rewriter.h"

namespace ranvier::passes {
namespace {

using namespace ir;

// A counter is checked not to overflow, so a sum that might be meant to wrap is left alone.
constexpr Range kCounterSteps{-1024, 1024};
constexpr Range kCounterStarts{-(int64_t{1} << 48), int64_t{1} << 48};

std::optional<Dim> only_element(const Value* value) {
  const std::optional<Dims> elements = known_elements(value);
  return elements && elements->size() == 1 ? std::optional(elements->front()) : std::nullopt;
}

// What each turn adds to `counter` to make `next`.
std::optional<Dim> step_of(const Value* counter, const Value* next) {
  const bool adds = mapped_by(next, Fn::Add) != nullptr;
  if ((!adds && !mapped_by(next, Fn::Sub)) || !is_integer(counter->dtype()) || next->type != counter->type)
    return std::nullopt;
  const Values& terms = next->node->inputs;
  const Value* other = terms[0] == counter ? terms[1] : adds && terms[1] == counter ? terms[0] : nullptr;
  const std::optional<Dim> step = other ? only_element(other) : std::nullopt;
  if (!step || !step->is_constant() || !kCounterSteps.contains(step->constant())) return std::nullopt;
  return adds ? *step : -*step;
}

class SimplifyCarriedValues : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  // The values stay carried, and go as dead code once nothing reads them.
  void rewrite(const Node& node) override {
    if (!node.op.is<Loop>()) return copy(node);
    const Graph& body = *node.regions[0];
    const Values initial = initial_values(node);
    const auto is_unchanged = [&](size_t i) {
      return body.results[1 + i] == body.parameters[i].get() || body.results[1 + i] == node.inputs[1 + i];
    };
    Values outputs =
        make_loop(node, now(node.op.as<Loop>().limit), now(node.inputs[0]), initial, [&](Dim turn, Values carried) {
          for (size_t i = 0; i < carried.size(); ++i) {
            const std::optional<Dim> start = only_element(initial[i]);
            const std::optional<Dim> step = step_of(body.parameters[i].get(), body.results[1 + i]);
            if (is_unchanged(i)) {
              carried[i] = initial[i];
            } else if (start && step && kCounterStarts.contains(start->range())) {
              carried[i] =
                  b_.cast(b_.reshape(b_.size(*start + *step * turn), initial[i]->shape()), initial[i]->dtype());
            }
          }
          return copy_turn(node, turn, carried);
        });
    for (size_t i = 0; i < initial.size(); ++i) {
      if (is_unchanged(i)) outputs[i] = initial[i];
    }
    replace_outputs(node, outputs);
  }
};

}  // namespace

const Pass kSimplifyCarriedValues{"simplify_carried_values", is_a<Loop>, run_rewriter<SimplifyCarriedValues>};

}  // namespace ranvier::passes
