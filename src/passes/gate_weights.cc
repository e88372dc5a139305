#include <algorithm>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace ranvier::passes {
namespace {

using namespace ir;

// Scaling the weights, and packing them on every run, takes about as many passes over them.
constexpr int64_t kPassesOverWeights = 3;
// Networks shrink an image as they deepen it. Where its size is not known, this many filters are taken to read a large
// one.
constexpr int64_t kFewFilters = 64;

bool is_pointwise(const Node& node) {
  if (!node.op.is<Conv>() || node.output()->rank() != 4 || node.output()->dtype() != DType::Float32) return false;
  const auto& [window, groups] = node.op.as<Conv>();
  const Value* filters = node.inputs[1];
  return groups == 1 && filters->is_constant && filters->dim(0).is_constant() && filters->dim(2) == 1 &&
         filters->dim(3) == 1 && window.strides == Ints{1, 1} && window.before == Dims{0, 0} &&
         window.after == Dims{0, 0};
}

bool reads_large_product(const Node& node) {
  if (!is_pointwise(node) || !mapped_by(node.inputs[0], Fn::Mul)) return false;
  const Dim pixels = node.output()->dim(1) * node.output()->dim(2);
  const int64_t filters = node.inputs[1]->dim(0).constant();
  return pixels.is_constant() ? pixels.constant() / kPassesOverWeights >= filters : filters <= kFewFilters;
}

class GateWeights : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value* improve(const Node& node) override {
    const Node* product = reads_large_product(node) ? private_map(node.inputs[0], Fn::Mul) : nullptr;
    if (product == nullptr) return nullptr;
    const Type& type = product->output()->type;
    const size_t side = product->inputs[0]->type == type ? 0 : 1;
    const Value* gate = product->inputs[1 - side];
    const Shape& shape = product->output()->shape();
    if (product->inputs[side]->type != type || gate->shape() != Shape{shape[0], 1, 1, shape[3]} || !is_bounded(gate)) {
      return nullptr;
    }
    Value* filters = now(node.inputs[1]);
    Value* matrix = b_.transpose(b_.reshape(filters, {filters->dim(0), filters->dim(1)}), {1, 0});
    return b_.matmul(now(product->inputs[side]), b_.map(Fn::Mul, {b_.transpose(now(gate), {0, 1, 3, 2}), matrix}));
  }

  // Any other factor could make a weight overflow, and so move where infinities and NaN arise.
  static bool is_bounded(const Value* gate) {
    while (made_by<Reshape>(gate) || made_by<Transpose>(gate)) gate = gate->node->inputs[0];
    const Node* clip = mapped_by(gate, Fn::Clip);
    return mapped_by(gate, Fn::Sigmoid) ||
           (clip && uniform_value(clip->inputs[1]) == 0 && uniform_value(clip->inputs[2]) == 1);
  }
};

}  // namespace

const Pass kGateWeights{"gate_weights", reads_large_product, run_rewriter<GateWeights>};

}  // namespace ranvier::passes
