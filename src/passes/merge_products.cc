#include <algorithm>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace ranvier::passes {
namespace {

using namespace ir;

// x * weights, or x * weights + bias
struct Layer {
  const Node* product;
  const Value* bias;
  const Value* result;
};

class MergeProducts : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Node& node) override {
    if (node.op.is<MatMul>() && !merged_.contains(&node)) merge_siblings_of(node);
    const auto merged = merged_.find(&node);
    if (merged == merged_.end()) return copy(node);
    if (merged->second.empty()) return;
    replace_all(merged->second);
  }

  void merge_siblings_of(const Node& first) {
    if (!layer_of(first) || first.inputs[0]->is_constant) return;
    std::vector<Layer> layers;
    for (const Node* user : uses_.of(first.inputs[0])) {
      if (user == nullptr || !uses_.in_same_graph(*user, first)) continue;
      if (const std::optional<Layer> layer = layer_of(*user)) layers.push_back(*layer);
    }
    const auto differs_in_depth = [&](const Layer& layer) {
      return layer.product->inputs[1]->dim(0) != first.inputs[1]->dim(0);
    };
    if (layers.size() < 2 || std::ranges::any_of(layers, differs_in_depth)) return;
    for (const Layer& layer : layers) {
      merged_[layer.product];
      merged_[layer.result->node];
    }
    // In the place of the first, so that all the results are there before anything reads one.
    merged_[&first] = std::move(layers);
  }

  // Only where the result is next split into heads: anything else is better off in a product's own epilogue.
  std::optional<Layer> layer_of(const Node& node) const {
    if (!node.op.is<MatMul>() || !is_weight(node.inputs[1], 2)) return std::nullopt;
    Layer layer{&node, nullptr, node.output()};
    if (const Node* sum = uses_.only_user(node.output()); sum && mapped_by(sum->output(), Fn::Add)) {
      layer = {&node, sum->inputs[sum->inputs[0] == node.output() ? 1 : 0], sum->output()};
      if (!is_weight(layer.bias, 1) || layer.bias->dim(0) != node.output()->dim(-1)) return std::nullopt;
    }
    const Node* next = uses_.only_user(layer.result);
    const bool splits = next && next->op.is<Reshape>() && next->output()->rank() > layer.result->rank();
    return splits ? std::optional(layer) : std::nullopt;
  }

  static bool is_weight(const Value* value, int rank) { return value->rank() == rank && is_plain_constant(value); }

  // A constant, or a rearrangement of one.
  static bool is_plain_constant(const Value* value) {
    if (made_by<Transpose>(value) || made_by<Reshape>(value))
      return value->is_constant && is_plain_constant(value->node->inputs[0]);
    return made_by<Constant>(value) != nullptr;
  }

  void replace_all(const std::vector<Layer>& layers) {
    Values weights;
    Values biases;
    for (const Layer& layer : layers) {
      weights.push_back(constant_now(layer.product->inputs[1]));
      biases.push_back(layer.bias ? constant_now(layer.bias)
                                  : b_.zeros(layer.result->dtype(), {layer.result->dim(-1)}));
    }
    Value* all = b_.matmul(now(layers[0].product->inputs[0]), b_.concat(weights, 1));
    if (std::ranges::any_of(layers, &Layer::bias)) all = b_.map(Fn::Add, {all, b_.concat(biases, 0)});
    Dim start = 0;
    for (const Layer& layer : layers) {
      replace(layer.result, b_.slice(all, -1, start, layer.result->dim(-1)));
      start = start + layer.result->dim(-1);
    }
  }

  // A later layer's weights may not have been reached yet.
  Value* constant_now(const Value* old) {
    Values inputs;
    for (const Value* input : old->node->inputs) inputs.push_back(constant_now(input));
    return b_.add(old->node->op, inputs);
  }

  std::unordered_map<const Node*, std::vector<Layer>> merged_;  // empty for all but the first product of each set
};

bool splits_an_axis(const Node& node) {
  if (!node.op.is<Reshape>() || node.output()->rank() <= node.inputs[0]->rank()) return false;
  return made_by<MatMul>(node.inputs[0]) || mapped_by(node.inputs[0], Fn::Add);
}

}  // namespace

const Pass kMergeProducts{"merge_products", splits_an_axis, run_rewriter<MergeProducts>};

}  // namespace ranvier::passes
