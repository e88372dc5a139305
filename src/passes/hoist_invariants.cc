#include "ir/infer.h"
#include "passes/loop_scope.h"
#include "passes/passes.h"
#include "passes/rewriter.h"
#include "shape/expr.h"

namespace ranvier::passes {
namespace {

using namespace ir;

// Whether the operation succeeds on any data, once its type rule is met.
bool cannot_fail(const Node& node) {
  switch (node.op.kind()) {
    case OpKind::Map: return node.inputs[0]->dtype() != DType::String;
    case OpKind::Sizes:
    case OpKind::Iota:
    case OpKind::Reshape:
    case OpKind::Transpose:
    case OpKind::Broadcast:
    case OpKind::Slice:
    case OpKind::Concat:
    case OpKind::Pad:
    case OpKind::Reduce:
    case OpKind::Softmax:
    case OpKind::Normalize:
    case OpKind::MatMul:
    case OpKind::Conv:
    case OpKind::Pool: return true;
    default: return false;
  }
}

class HoistInvariants : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  struct Context : LoopScope {
    using LoopScope::LoopScope;
    // A check that is the same on every turn applies only if there is one, and it may be what keeps a Slice in bounds.
    bool has_conditional_check = false;
    std::unordered_set<const Node*> hoisted;
  };

  void rewrite(const Node& node) override {
    const auto context = contexts_.find(uses_.graph_of(node));
    if (context != contexts_.end() && try_to_hoist(node, context->second)) return;
    if (node.op.is<Loop>()) contexts_.try_emplace(node.regions[0].get(), node);
    copy(node);
  }

  bool try_to_hoist(const Node& node, Context& loop) {
    const bool invariant = node.regions.empty() && !is_impure(node) && loop.are_invariant(node.inputs) &&
                           loop.are_invariant(node.op.dims());
    const bool entered = loop.limit().range().low > 0 && uniform_value(loop.loop().inputs[0]) == 1;
    if (const Check* check = node.op.get_if<Check>(); check && !(invariant && entered)) {
      loop.has_conditional_check |= loop.is_invariant(check->condition);
      return loop.has_count() && try_to_check_ahead(*check, loop);
    }
    const bool harmless = invariant && cannot_fail(node) && !(node.op.is<Slice>() && loop.has_conditional_check) &&
                          infer(node).checks.empty();
    // A body is built more than once where its shapes change, and must come out the same each time.
    if (!loop.hoisted.contains(&node) && !harmless && !(invariant && entered && !loop.has_conditional_check))
      return false;
    loop.hoisted.insert(&node);
    loop.set_invariant(node);
    b_.before_loop([&] { copy(node); });
    return true;
  }

  // A condition that changes at most once as the turns go by holds on all of them if it does on the first and the last.
  bool try_to_check_ahead(const Check& check, const Context& loop) {
    Dim tested = check.condition;
    if (is_kind(tested, Expr::Kind::Positive)) tested = tested.expr()->operands[0];
    const std::optional<Linear> line = linear_in(tested, loop.turn());
    const auto on_turn = [&](Dim dim, Dim turn) {
      return substitute(dim, [&](Dim symbol) { return symbol == loop.turn() ? turn : symbol; });
    };
    const auto is_known_ahead = [&](Dim dim) { return loop.is_invariant(on_turn(dim, 0)); };
    if (!line || !loop.is_invariant(line->offset) || !std::ranges::all_of(check.values, is_known_ahead)) return false;

    const Dim last = loop.limit() - 1;
    const Dim at_first = on_turn(check.condition, 0);
    Dims values;
    for (const Dim value : check.values) values.push_back(now(on_turn(value, select(at_first, last, 0))));
    const Dim on_all = line->slope >= 0 ? at_first : on_turn(check.condition, last);
    b_.before_loop([&] { b_.require(now(either(on_all, equal(loop.limit(), 0))), check.message, values); });
    return true;
  }

  std::unordered_map<const Graph*, Context> contexts_;  // by body
};

}  // namespace

const Pass kHoistInvariants{"hoist_invariants", is_a<Loop>, run_rewriter<HoistInvariants>};

}  // namespace ranvier::passes
