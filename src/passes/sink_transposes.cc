#include <algorithm>
#include <numeric>

#include "base/permutation.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace ranvier::passes {
namespace {

using namespace ir;

// One entry for each axis of a transposed tensor, put in the order of the tensor that was transposed.
Dims unpermuted(const Dims& entries, const Ints& perm) {
  Dims result(entries.size());
  for (size_t axis = 0; axis < perm.size(); ++axis) result[perm[axis]] = entries[axis];
  return result;
}

Ints mapped_axes(Ints axes, const Ints& perm) {
  for (int64_t& axis : axes) axis = perm[axis];
  return axes;
}

// Axes on the two sides of a reshape that hold the same elements.
struct AxisGroup {
  Ints source_axes;  // of the tensor that was transposed
  Ints target_axes;
  int64_t innermost = 0;  // of the source axes
};

std::vector<AxisGroup> group_axes(const Shape& from, const Ints& perm, const Shape& to) {
  Dims ends = {1};  // the number of elements in each leading part of `to`
  for (const Dim dim : to) ends.push_back(ends.back() * dim);
  std::vector<AxisGroup> groups(1);
  Dim covered = 1;
  int64_t next = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    groups.back().source_axes.push_back(perm[axis]);
    if (from[axis] == 1) continue;
    groups.back().innermost = std::max(groups.back().innermost, perm[axis]);
    covered = covered * from[axis];
    const int64_t end = std::find(ends.begin() + next, ends.end(), covered) - ends.begin();
    if (end == std::ssize(ends)) continue;
    while (next < end) groups.back().target_axes.push_back(next++);
    groups.emplace_back();
  }
  while (next < std::ssize(to)) groups.back().target_axes.push_back(next++);
  // Axes of size 1 that are left over stay at the end.
  if (groups.back().innermost == 0) groups.back().innermost = std::ssize(from);
  return groups;
}

class SinkTransposes : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value* improve(const Node& node) override {
    if (node.outputs.size() != 1 || node.inputs.empty() || !node.regions.empty() || node.output()->is_constant)
      return nullptr;
    Values inputs = now(node.inputs);
    if (node.op.is<Map>() || node.op.is<Concat>()) return sink_through_many(node, inputs);
    const Transpose* transpose = made_by<Transpose>(inputs[0]);
    if (transpose == nullptr || inputs[0]->is_constant) return nullptr;
    if (node.op.is<Reshape>()) return sink_through_reshape(inputs[0], now(node.output()->shape()));
    const std::optional<Op> op = in_source_order(node.op.with_dims([&](Dim dim) { return now(dim); }), transpose->perm);
    if (!op) return nullptr;
    inputs[0] = inputs[0]->node->inputs[0];
    return b_.transpose(b_.add(*op, inputs), transpose->perm);
  }

  static std::optional<Op> in_source_order(const Op& op, const Ints& perm) {
    if (const auto* slice = op.get_if<Slice>()) {
      return Slice{unpermuted(slice->starts, perm), unpermuted(slice->sizes, perm), unpermuted(slice->steps, perm)};
    }
    if (const auto* pad = op.get_if<Pad>())
      return Pad{pad->mode, unpermuted(pad->before, perm), unpermuted(pad->after, perm)};
    if (const auto* reduce = op.get_if<Reduce>()) {
      Ints axes = mapped_axes(reduce->axes, perm);
      std::ranges::sort(axes);
      return Reduce{reduce->reduction, std::move(axes)};
    }
    if (const auto* arg = op.get_if<ArgReduce>()) return ArgReduce{perm[arg->axis], arg->largest, arg->last};
    if (const auto* softmax = op.get_if<Softmax>(); softmax && perm[softmax->axis] == std::ssize(perm) - 1) {
      return Softmax{perm[softmax->axis], softmax->log};
    }
    if (op.is<Resize>()) {
      Resize resize = op.as<Resize>();
      resize.axes = mapped_axes(resize.axes, perm);
      if (std::ranges::is_sorted(resize.axes)) return resize;
    }
    return std::nullopt;
  }

  // Only where every large operand is transposed alike. One that is not would pass its order on down a residual stream.
  Value* sink_through_many(const Node& node, Values inputs) {
    const Shape shape = now(node.output()->shape());
    const auto is_large = [&](const Value* input) {
      if (input->is_constant || made_by<Broadcast>(input) || input->rank() != std::ssize(shape)) return false;
      for (size_t axis = 0; axis < shape.size() && node.op.is<Map>(); ++axis) {
        if (input->dim(static_cast<int64_t>(axis)) == 1 && shape[axis] != 1) return false;
      }
      return true;
    };
    const Transpose* common = nullptr;
    for (const Value* input : inputs) {
      if (!is_large(input)) continue;
      const Transpose* transpose = made_by<Transpose>(input);
      if (transpose == nullptr || (common && common->perm != transpose->perm)) return nullptr;
      common = transpose;
    }
    if (common == nullptr) return nullptr;

    for (Value*& input : inputs) {
      if (input->rank() == 0) continue;
      Shape full = input->shape();
      full.insert(full.begin(), shape.size() - full.size(), 1);
      input = b_.transpose(b_.reshape(input, std::move(full)), inverse_permutation(common->perm));
    }
    const Op op = node.op.is<Concat>() ? Concat{common->perm[node.op.as<Concat>().axis]} : node.op;
    return b_.transpose(b_.add(op, inputs), common->perm);
  }

  // Reshapes each group of axes where it lies in memory, and leaves putting the groups in order for later.
  Value* sink_through_reshape(const Value* transposed, const Shape& shape) {
    if (product(shape) == 0) return nullptr;
    std::vector<AxisGroup> groups = group_axes(transposed->shape(), made_by<Transpose>(transposed)->perm, shape);
    std::ranges::stable_sort(groups, {}, &AxisGroup::innermost);
    Ints gathering;
    Ints order;
    Shape sorted_shape;
    for (const AxisGroup& group : groups) {
      gathering.insert(gathering.end(), group.source_axes.begin(), group.source_axes.end());
      order.insert(order.end(), group.target_axes.begin(), group.target_axes.end());
    }
    for (const int64_t axis : order) sorted_shape.push_back(shape[axis]);
    Value* gathered = b_.transpose(transposed->node->inputs[0], std::move(gathering));
    return b_.transpose(b_.reshape(gathered, std::move(sorted_shape)), inverse_permutation(order));
  }
};

}  // namespace

const Pass kSinkTransposes{"sink_transposes", is_a<Transpose>, run_rewriter<SinkTransposes>};

}  // namespace ranvier::passes
