#include <cmath>
#include <numbers>

#include "passes/passes.h"
#include "passes/rewriter.h"
#include "passes/scaled_product.h"

namespace ranvier::passes {
namespace {

using namespace ir;

class RecognizeActivations : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value* improve(const Node& node) override {
    if (!node.op.is<Map>()) return nullptr;
    if (Value* softmax = recognize_softmax(node)) return softmax;
    if (node.output()->dtype() != DType::Float32) return nullptr;
    // Each of these is x times a gate of x.
    const ScaledProduct product = factors_of(node.output(), uses_);
    if (product.factors.size() != 2) return nullptr;
    for (const size_t side : {0, 1}) {
      const Value* x = product.factors[side];
      const Value* gate = product.factors[1 - side];
      if (x->type != node.output()->type || uses_.of(gate).size() != 1) continue;
      if (const std::optional<Fn> fn = gated_function(product.scale, x, gate)) return b_.map(*fn, {now(x)});
    }
    return nullptr;
  }

  std::optional<Fn> gated_function(double scale, const Value* x, const Value* gate) const {
    if (const Node* sigmoid = mapped_by(gate, Fn::Sigmoid); sigmoid && sigmoid->inputs[0] == x && scale == 1)
      return Fn::Silu;
    if (is_hard_gate(scale, x, gate)) return Fn::HardSwish;
    const Value* curve = without_addend(gate, 1);
    if (curve == nullptr || scale != 0.5) return std::nullopt;
    if (const Node* erf = private_map(curve, Fn::Erf);
        erf && factors_of(erf->inputs[0], uses_).is(1 / std::numbers::sqrt2, {x})) {
      return Fn::Gelu;
    }
    const Node* tanh = private_map(curve, Fn::Tanh);
    return tanh && is_gelu_polynomial(x, tanh->inputs[0]) ? std::optional(Fn::GeluTanh) : std::nullopt;
  }

  // sqrt(2 / pi) * (x + 0.044715 x^3)
  bool is_gelu_polynomial(const Value* x, const Value* value) const {
    const ScaledProduct outer = factors_of(value, uses_);
    if (outer.factors.size() != 1 || !nearly(outer.scale, std::sqrt(2 / std::numbers::pi))) return false;
    const Node* sum = mapped_by(outer.factors[0], Fn::Add);
    if (sum == nullptr || (sum->inputs[0] != x && sum->inputs[1] != x)) return false;
    return factors_of(sum->inputs[sum->inputs[0] == x ? 1 : 0], uses_).is(0.044715, {x, x, x});
  }

  // clip(x + 3, 0, 6) / 6, or clip(x / 6 + 1 / 2, 0, 1)
  bool is_hard_gate(double scale, const Value* x, const Value* gate) const {
    const Node* clip = mapped_by(gate, Fn::Clip);
    if (clip == nullptr || number_in(clip->inputs[1]) != 0) return false;
    if (number_in(clip->inputs[2]) == 6) return nearly(scale, 1.0 / 6) && without_addend(clip->inputs[0], 3) == x;
    const Value* slope = without_addend(clip->inputs[0], 0.5);
    return number_in(clip->inputs[2]) == 1 && scale == 1 && slope && factors_of(slope, uses_).is(1.0 / 6, {x});
  }

  // exp(d) / sum(exp(d)), or its logarithm d - log(sum(exp(d))), where d is x - max(x)
  Value* recognize_softmax(const Node& node) {
    const Node* log = mapped_by(node.output(), Fn::Sub) ? private_map(node.inputs[1], Fn::Log) : nullptr;
    if (!log && !mapped_by(node.output(), Fn::Div)) return nullptr;
    const Node* sum = private_node<Reduce>(log ? log->inputs[0] : node.inputs[1]);
    const Node* exp = sum ? mapped_by(sum->inputs[0], Fn::Exp) : nullptr;
    if (!exp || node.inputs[0] != (log ? exp->inputs[0] : exp->output())) return nullptr;
    if (uses_.of(exp->output()).size() != (log ? 1 : 2)) return nullptr;
    const Node* shift = mapped_by(exp->inputs[0], Fn::Sub);
    const Reduce* largest = shift ? made_by<Reduce>(shift->inputs[1]) : nullptr;
    const Reduce& total = sum->op.as<Reduce>();
    if (!largest || largest->reduction != Reduction::Max || total.reduction != Reduction::Sum ||
        total.axes.size() != 1 || largest->axes != total.axes ||
        shift->inputs[1]->node->inputs[0] != shift->inputs[0]) {
      return nullptr;
    }
    return b_.add(Softmax{total.axes[0], log != nullptr}, {now(shift->inputs[0])});
  }
};

bool may_be_part_of_one(const Node& node) {
  if (!node.op.is<Map>()) return false;
  const Values& in = node.inputs;
  const auto gates = [&](size_t side) {
    return mapped_by(in[side], Fn::Sigmoid) && in[side]->node->inputs[0] == in[1 - side];
  };
  switch (node.op.as<Map>().fn) {
    case Fn::Erf: return true;
    case Fn::Tanh: return mapped_by(in[0], Fn::Mul) != nullptr;
    case Fn::Clip: return mapped_by(in[0], Fn::Add) != nullptr;
    case Fn::Div: return mapped_by(in[0], Fn::Exp) != nullptr;
    case Fn::Sub: return mapped_by(in[1], Fn::Log) != nullptr;
    case Fn::Mul: return gates(0) || gates(1);
    default: return false;
  }
}

}  // namespace

const Pass kRecognizeActivations{"recognize_activations", may_be_part_of_one, run_rewriter<RecognizeActivations>};

}  // namespace ranvier::passes
