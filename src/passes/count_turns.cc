#include "passes/loop_scope.h"
#include "passes/passes.h"
#include "passes/rewriter.h"
#include "shape/expr.h"

namespace ranvier::passes {
namespace {

using namespace ir;

// No loop gets this far, so a larger bound can be taken to be this.
constexpr int64_t kFarthestBound = int64_t{1} << 40;

// The condition that a turn gives holds while `room - step * turn` is positive.
struct Bound {
  Dim room;
  int64_t step;
};

class CountTurns : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Node& node) override {
    if (!node.op.is<Loop>() || is_counted(node)) return copy(node);
    const LoopScope scope(node);
    std::vector<Bound> bounds;
    if (!collect(scope, scope.body().results[0], bounds)) return copy(node);

    const Dim entered = b_.read_sizes(now(node.inputs[0]), {0, 1})[0];
    // Exporters enter the loop on the same test, a turn earlier, and then it needs no separate mention.
    Dim same_test = 1;
    for (const Bound& bound : bounds) same_test = both(same_test, less(0, bound.room + bound.step));
    Dim count = now(scope.limit());
    for (const Bound& bound : bounds)
      count = min(count, max(ceil_div(bound.room, bound.step) + 1, entered == same_test ? 0 : 1));
    if (entered != same_test) count = select(entered, count, 0);
    if (bounds.empty() && !count.is_constant() && count.range().high > kFarthestBound) return copy(node);

    replace_outputs(node, make_loop(node, count, nullptr, initial_values(node), [&](Dim turn, const Values& carried) {
                      Turn next = copy_turn(node, turn, carried);
                      next.condition = nullptr;
                      return next;
                    }));
  }

  // Adds bounds that together mean the same as the old `condition`, or says that it cannot.
  bool collect(const LoopScope& scope, const Value* condition, std::vector<Bound>& bounds) {
    if (const std::optional<Dims> known = known_elements(condition)) return collect(scope, known->at(0), bounds);
    if (made_by<Reshape>(condition)) return collect(scope, condition->node->inputs[0], bounds);
    if (const Node* conjunction = mapped_by(condition, Fn::And)) {
      return collect(scope, conjunction->inputs[0], bounds) && collect(scope, conjunction->inputs[1], bounds);
    }
    const Node* less = mapped_by(condition, Fn::Less);
    return less != nullptr && collect_from_data(scope, less->inputs[0], less->inputs[1], bounds);
  }

  bool collect(const LoopScope& scope, Dim condition, std::vector<Bound>& bounds) {
    if (condition == 0) bounds.push_back({0, 1});
    if (condition.is_constant()) return true;
    if (is_kind(condition, Expr::Kind::Product)) {
      return std::ranges::all_of(condition.expr()->operands,
                                 [&](Dim factor) { return collect(scope, factor, bounds); });
    }
    if (!is_kind(condition, Expr::Kind::Positive)) return false;
    const std::optional<Linear> room = linear_in(condition.expr()->operands[0], scope.turn());
    if (!room || room->slope >= 0 || !scope.is_invariant(room->offset)) return false;
    bounds.push_back({now(room->offset), -room->slope});
    return true;
  }

  // For `counter < bound`, where the bound is an integer that was computed before the loop.
  bool collect_from_data(const LoopScope& scope, const Value* counter, const Value* bound, std::vector<Bound>& bounds) {
    const std::optional<Dims> known = known_elements(counter);
    const std::optional<Linear> value = known ? linear_in(known->at(0), scope.turn()) : std::nullopt;
    if (!value || value->slope <= 0 || !scope.is_invariant(value->offset)) return false;
    const bool through_float = bound->dtype() == DType::Float32 && mapped_by(bound, Fn::Cast);
    if (through_float) bound = bound->node->inputs[0];
    if (!is_signed_integer(bound->dtype()) || !scope.is_invariant(bound) || product(bound->shape()) != 1) return false;

    Value* near =
        b_.map(Fn::Clip, {b_.cast(now(bound), DType::Int64), b_.size(-kFarthestBound), b_.size(kFarthestBound)});
    bounds.push_back({b_.read_sizes(near)[0] - now(value->offset), value->slope});
    return true;
  }
};

}  // namespace

const Pass kCountTurns{"count_turns", is_a<Loop>, run_rewriter<CountTurns>};

}  // namespace ranvier::passes
