#include "ir/infer.h"
#include "passes/loop_scope.h"
#include "passes/passes.h"
#include "passes/rewriter.h"
#include "shape/expr.h"

namespace ranvier::passes {
namespace {

using namespace ir;

// A value of the body has a batch where its value on every turn can be computed before the loop, as [turns, shape...].
// Batches that nothing comes to use go as dead code.
class BatchTurns : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Node& node) override {
    if (node.op.is<Loop>()) scopes_.try_emplace(node.regions[0].get(), node);
    const auto found = scopes_.find(uses_.graph_of(node));
    if (found == scopes_.end() || !found->second.has_count() || node.outputs.size() != 1 || !node.regions.empty() ||
        node.output()->rank() >= kMaxRank || !found->second.are_invariant(node.output()->shape())) {
      return copy(node);
    }
    const LoopScope& scope = found->second;
    if (Value* sum = split_product(node, scope)) return replace(node.output(), sum);

    Value* batch = nullptr;
    b_.before_loop([&] { batch = node.op.is<Slice>() ? rows_read_by(node, scope) : lift(node, scope); });
    if (batch == nullptr) return copy(node);
    batches_[node.output()] = {&scope, batch};
    if (node.op.is<Map>() || node.op.is<MatMul>()) return replace(node.output(), this_turn(batch, scope));
    copy(node);
  }

  Value* batch_of(const Value* value, const LoopScope& scope) const {
    const auto found = batches_.find(value);
    return found != batches_.end() && found->second.first == &scope ? found->second.second : nullptr;
  }

  Value* this_turn(Value* batch, const LoopScope& scope) {
    return b_.squeeze(b_.slice(batch, 0, now(scope.turn()), 1), 0);
  }

  Shape batched(const Shape& shape, const LoopScope& scope) const {
    Shape result = now(shape);
    result.insert(result.begin(), now(scope.limit()));
    return result;
  }

  // The batch of a slice of a batch, or of one that steps through a tensor from outside, a row a turn.
  Value* rows_read_by(const Node& node, const LoopScope& scope) {
    Slice slice = node.op.as<Slice>();
    if (!scope.are_invariant(slice.steps)) return nullptr;
    if (Value* batch = batch_of(node.inputs[0], scope); batch && scope.are_invariant(slice.starts)) {
      slice = {now(slice.starts), batched(slice.sizes, scope), now(slice.steps)};
      slice.starts.insert(slice.starts.begin(), 0);
      slice.steps.insert(slice.steps.begin(), 1);
      return b_.add(std::move(slice), {batch});
    }

    const auto moving = std::ranges::find_if(slice.starts, [&](Dim start) { return !scope.is_invariant(start); });
    if (!scope.is_invariant(node.inputs[0]) || moving == slice.starts.end()) return nullptr;
    const int64_t axis = moving - slice.starts.begin();
    const std::optional<Linear> row = linear_in(*moving, scope.turn());
    if (!row || slice.sizes[axis] != 1) return nullptr;
    slice.starts[axis] = row->offset;
    slice.sizes[axis] = scope.limit();
    slice.steps[axis] = row->slope;
    if (!scope.are_invariant(slice.starts)) return nullptr;

    // Some turn would fail otherwise, so this only makes the failure come sooner.
    Value* source = now(node.inputs[0]);
    for (const Dim index : {now(row->offset), now(row->offset + row->slope * (scope.limit() - 1))}) {
      b_.require(either(both(less_equal(0, index), less(index, source->dim(axis))), equal(now(scope.limit()), 0)),
                 "index {} is out of range for axis {}, of size {}", {index, axis, source->dim(axis)});
    }
    Value* rows = b_.add(Slice{now(slice.starts), now(slice.sizes), now(slice.steps)}, {source});
    return b_.reshape(b_.move_axis(rows, axis, 0), batched(node.output()->shape(), scope));
  }

  Value* lift(const Node& node, const LoopScope& scope) {
    Value* first = node.inputs.empty() ? nullptr : batch_of(node.inputs[0], scope);
    const bool any =
        std::ranges::any_of(node.inputs, [&](const Value* input) { return batch_of(input, scope) != nullptr; });
    // What the node needs of its shapes must not be asked of a loop that has no turns.
    if (!any || !infer(node).checks.empty()) return nullptr;
    switch (node.op.kind()) {
      case OpKind::Reshape: return b_.reshape(first, batched(node.output()->shape(), scope));
      case OpKind::Transpose: {
        Ints perm = {0};
        for (const int64_t axis : node.op.as<Transpose>().perm) perm.push_back(axis + 1);
        return b_.transpose(first, std::move(perm));
      }
      case OpKind::MatMul: {
        const Value* weights = node.inputs[1];
        return first && scope.is_invariant(weights) && weights->rank() == 2 ? b_.matmul(first, now(weights)) : nullptr;
      }
      case OpKind::Map: return lift_map(node, scope);
      default: return nullptr;
    }
  }

  Value* lift_map(const Node& node, const LoopScope& scope) {
    Values operands;
    for (const Value* input : node.inputs) {
      Value* batch = batch_of(input, scope);
      // A row that is broadcast against something larger would make a batch out of all proportion.
      if (batch ? input->shape() != node.output()->shape() : !scope.is_invariant(input)) return nullptr;
      operands.push_back(batch ? batch : now(input));
    }
    return b_.add(node.op, operands);
  }

  // A cell that multiplies [input, state] by one matrix has a product of its input that can be batched.
  Value* split_product(const Node& node, const LoopScope& scope) {
    if (!node.op.is<MatMul>() || !is_float(node.output()->dtype())) return nullptr;
    const Value* joined = node.inputs[0];
    const Value* weights = node.inputs[1];
    const Concat* concat = made_by<Concat>(joined);
    if (concat == nullptr || concat->axis != joined->rank() - 1 || !weights->is_constant || weights->rank() != 2 ||
        !scope.is_invariant(weights) || joined->dim(-1) != weights->dim(0) || joined->node->inputs.size() != 2) {
      return nullptr;
    }
    const Values& parts = joined->node->inputs;
    const size_t side = batch_of(parts[0], scope) ? 0 : 1;
    Value* batch = batch_of(parts[side], scope);
    if (batch == nullptr || !parts[0]->dim(-1).is_constant() || !parts[1]->dim(-1).is_constant()) return nullptr;

    Value* ahead = nullptr;
    Value* other_weights = nullptr;
    b_.before_loop([&] {
      const auto rows_for = [&](size_t part) {
        return b_.slice(now(weights), 0, part == 0 ? 0 : parts[0]->dim(-1), parts[part]->dim(-1));
      };
      ahead = b_.matmul(batch, rows_for(side));
      other_weights = rows_for(1 - side);
    });
    return b_.map(Fn::Add, {b_.matmul(now(parts[1 - side]), other_weights), this_turn(ahead, scope)});
  }

  std::unordered_map<const Graph*, LoopScope> scopes_;  // by body
  std::unordered_map<const Value*, std::pair<const LoopScope*, Value*>> batches_;
};

}  // namespace

const Pass kBatchTurns{"batch_turns", is_a<Loop>, run_rewriter<BatchTurns>};

}  // namespace ranvier::passes
