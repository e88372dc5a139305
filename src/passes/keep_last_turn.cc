#include "passes/loop_scope.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace ranvier::passes {
namespace {

using namespace ir;

class KeepLastTurn : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Node& node) override {
    if (!node.op.is<Loop>()) return copy(node);
    const LoopScope scope(node);
    const Graph& body = scope.body();
    const size_t carried = body.parameters.size();
    Values initial = initial_values(node);
    std::vector<size_t> holder(node.outputs.size() - carried,
                               kStacked);  // the carried value with each stack's last row
    Values added_rows;
    for (size_t i = 0; i < holder.size(); ++i) {
      Value* row = body.results[1 + carried + i];
      if (!scope.are_invariant(row->shape()) || !only_last_row_is_read(node.output(carried + i))) continue;
      const auto results = std::span(body.results).subspan(1, carried);
      holder[i] = std::ranges::find(results, row) - results.begin();
      if (holder[i] < carried && body.parameters[holder[i]]->type == row->type) continue;
      holder[i] = initial.size();
      initial.push_back(b_.zeros(row->dtype(), now(row->shape())));
      added_rows.push_back(row);
    }

    Values outputs =
        make_loop(node, now(scope.limit()), now(node.inputs[0]), initial, [&](Dim turn, const Values& state) {
          Turn next = copy_turn(node, turn, state);
          for (const Value* row : added_rows) next.carried.push_back(now(row));
          for (size_t i = 0; i < holder.size(); ++i) {
            // A stack of empty rows costs nothing, and still counts the turns.
            if (holder[i] != kStacked) next.stacked[i] = b_.zeros(DType::Bool, {0});
          }
          return next;
        });
    for (size_t i = 0; i < carried; ++i) replace(node.output(i), outputs[i]);
    for (size_t i = 0; i < holder.size(); ++i) {
      Value* stack = outputs[initial.size() + i];
      if (holder[i] != kStacked) {
        Shape shape = outputs[holder[i]]->shape();
        shape.insert(shape.begin(), stack->dim(0));
        stack = b_.broadcast(outputs[holder[i]], shape);
      }
      replace(node.output(carried + i), stack);
    }
  }

  bool only_last_row_is_read(const Value* stack) {
    // With no rows there is nothing to get wrong, so take it that there are `earlier + 1`.
    const Dim rows = stack->dim(0);
    const Dim earlier = b_.module().symbols->symbol("earlier", {0, kSizeRange.high - 1});
    const auto with_rows = [&](Dim dim) {
      return substitute(dim, [&](Dim symbol) { return symbol == rows ? earlier + 1 : symbol; });
    };
    return std::ranges::all_of(uses_.of(stack), [&](const Node* user) {
      const Slice* slice = user ? user->op.get_if<Slice>() : nullptr;
      return slice && with_rows(slice->starts[0]) == with_rows(rows - 1) && with_rows(slice->sizes[0]) == 1;
    });
  }

  static constexpr size_t kStacked = SIZE_MAX;
};

}  // namespace

const Pass kKeepLastTurn{"keep_last_turn", is_a<Loop>, run_rewriter<KeepLastTurn>};

}  // namespace ranvier::passes
