#include <algorithm>
#include <cmath>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace ranvier::passes {
namespace {

using namespace ir;

// A constant with one number for each of the last axis, or one for all.
bool is_per_channel(const Value* value) {
  return value->is_constant && (value->rank() == 0 || product(value->shape()) == value->dim(-1));
}

bool has_constant_weights(const Value* value) {
  const bool weighted = made_by<Conv>(value) || (made_by<MatMul>(value) && value->node->inputs[1]->rank() == 2);
  return weighted && value->node->inputs[1]->is_constant;
}

// The value with a bias that `value` adds to it.
const Node* biased(const Value* value) {
  const Node* sum = mapped_by(value, Fn::Add);
  const bool matches = sum && has_constant_weights(sum->inputs[0]) && is_per_channel(sum->inputs[1]);
  return matches && sum->inputs[0]->type == value->type ? sum : nullptr;
}

// It looks at the new graph, so that a whole chain of scales and shifts, as batch normalisation is, folds in one go.
class FoldIntoWeights : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value* improve(const Node& node) override {
    if (node.op.is<Conv>()) return fold_padding(node);
    if (!node.op.is<Map>() || node.inputs.size() != 2 || node.output()->dtype() != DType::Float32) return nullptr;
    const Fn fn = node.op.as<Map>().fn;
    const size_t side = node.inputs[0]->is_constant && (fn == Fn::Add || fn == Fn::Mul) ? 1 : 0;
    const Value* old = node.inputs[side];
    if (uses_.only_user(old) != &node || old->is_constant || old->type != node.output()->type ||
        !is_per_channel(node.inputs[1 - side])) {
      return nullptr;
    }
    Value* x = now(old);
    Value* operand = now(node.inputs[1 - side]);
    if (!has_constant_weights(x) && !biased(x) && !made_by<Normalize>(x)) return nullptr;
    operand = b_.reshape(operand, {product(operand->shape())});
    switch (fn) {
      case Fn::Add: return shift(x, operand);
      case Fn::Sub: return shift(x, b_.map(Fn::Neg, {operand}));
      case Fn::Mul: return scale(x, operand);
      case Fn::Div: return scale(x, b_.map(Fn::Div, {b_.scalar(DType::Float32, 1), operand}));
      default: return nullptr;
    }
  }

  Value* shift(Value* x, Value* amount) {
    if (const Node* sum = biased(x))
      return b_.map(Fn::Add, {sum->inputs[0], b_.map(Fn::Add, {sum->inputs[1], amount})});
    if (!made_by<Normalize>(x)) return b_.map(Fn::Add, {x, amount});
    Values inputs = affine_inputs(*x->node);
    if (inputs.empty()) return nullptr;
    inputs[2] = b_.map(Fn::Add, {inputs[2], amount});
    return b_.add(x->node->op, inputs);
  }

  Value* scale(Value* x, Value* factor) {
    if (!is_moderate(factor)) return nullptr;
    if (const Node* sum = biased(x))
      return b_.map(Fn::Add, {scale(sum->inputs[0], factor), b_.map(Fn::Mul, {sum->inputs[1], factor})});
    Values inputs = made_by<Normalize>(x) ? affine_inputs(*x->node) : x->node->inputs;
    if (inputs.empty()) return nullptr;
    if (made_by<Conv>(x)) {
      Shape per_filter(inputs[1]->rank(), 1);
      per_filter[0] = factor->dim(0);
      factor = b_.reshape(factor, std::move(per_filter));
    }
    for (size_t i = 1; i < inputs.size(); ++i) inputs[i] = b_.map(Fn::Mul, {inputs[i], factor});
    return b_.add(x->node->op, inputs);
  }

  // A factor that could make a weight overflow, or is no number, would move where infinities and NaN arise.
  bool is_moderate(const Value* factor) {
    constexpr float kLargest = 1e12F;
    const Tensor numbers = b_.contents(factor).value_or(Tensor{});
    return numbers.data && std::all_of(numbers.as<float>(), numbers.as<float>() + numbers.count(),
                                       [](float number) { return std::abs(number) <= kLargest; });
  }

  // A normalisation's inputs with a constant gain and bias, or nothing.
  Values affine_inputs(const Node& normalize) {
    const Values& inputs = normalize.inputs;
    if (inputs.size() == 3) return inputs[1]->is_constant && inputs[2]->is_constant ? inputs : Values{};
    const Shape width = {inputs[0]->dim(-1)};
    if (!width[0].is_constant()) return {};
    return {inputs[0], b_.broadcast(b_.scalar(DType::Float32, 1), width), b_.zeros(DType::Float32, width)};
  }

  Value* fold_padding(const Node& node) {
    const Value* padded = now(node.inputs[0]);
    const Pad* pad = made_by<Pad>(padded);
    if (pad == nullptr || pad->mode != PadMode::Constant || uniform_value(padded->node->inputs[1]) != 0) return nullptr;
    Conv conv = node.op.as<Conv>();
    for (int axis = 0; axis < padded->rank(); ++axis) {
      const bool spatial = axis > 0 && axis + 1 < padded->rank();
      const Range allowed = spatial ? Range{0, Range{}.high} : Range{0, 0};
      if (!allowed.contains(pad->before[axis].range()) || !allowed.contains(pad->after[axis].range())) return nullptr;
      if (!spatial) continue;
      conv.window.before[axis - 1] = now(conv.window.before[axis - 1]) + pad->before[axis];
      conv.window.after[axis - 1] = now(conv.window.after[axis - 1]) + pad->after[axis];
    }
    return b_.add(std::move(conv), {padded->node->inputs[0], now(node.inputs[1])});
  }
};

// A lone bias is where it should be already.
bool may_fold(const Node& node) {
  if (node.op.is<Conv>()) return made_by<Pad>(node.inputs[0]) != nullptr;
  if (!node.op.is<Map>() || node.inputs.size() != 2 || std::ranges::none_of(node.inputs, is_per_channel)) return false;
  const Value* x = node.inputs[node.inputs[0]->is_constant ? 1 : 0];
  const bool after_bias = mapped_by(x, Fn::Add) && std::ranges::any_of(x->node->inputs, has_constant_weights);
  return after_bias || made_by<Normalize>(x) || (has_constant_weights(x) && node.op.as<Map>().fn != Fn::Add);
}

}  // namespace

const Pass kFoldIntoWeights{"fold_into_weights", may_fold, run_rewriter<FoldIntoWeights>};

}  // namespace ranvier::passes
