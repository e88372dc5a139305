#include "passes/passes.h"
#include "passes/rewriter.h"
#include "passes/scaled_product.h"

namespace ranvier::passes {
namespace {

using namespace ir;

// x, where `value` is the mean of x over its last axis.
const Value* averaged(const Value* value) {
  const Reduce* reduce = made_by<Reduce>(value);
  const bool matches = reduce && reduce->reduction == Reduction::Mean && reduce->axes == Ints{value->rank() - 1};
  return matches ? value->node->inputs[0] : nullptr;
}

// x, where `value` is 1 / x.
const Value* inverted(const Value* value) {
  const Node* quotient = mapped_by(value, Fn::Div);
  return quotient && number_in(quotient->inputs[0]) == 1 ? quotient->inputs[1] : nullptr;
}

class RecognizeNormalization : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value* improve(const Node& node) override {
    if (node.outputs.size() != 1 || node.output()->dtype() != DType::Float32) return nullptr;
    if (mapped_by(node.output(), Fn::Div)) return normalized(node, node.inputs[0], node.inputs[1]);
    if (!mapped_by(node.output(), Fn::Mul)) return nullptr;
    if (const Value* divisor = inverted(node.inputs[1])) return normalized(node, node.inputs[0], divisor);
    const Value* divisor = inverted(node.inputs[0]);
    return divisor ? normalized(node, node.inputs[1], divisor) : nullptr;
  }

  // Where `divisor` is sqrt(mean(d * d) + epsilon). If d is x - mean(x), that goes in too.
  Value* normalized(const Node& node, const Value* d, const Value* divisor) {
    const Node* root = mapped_by(divisor, Fn::Sqrt);
    const Node* sum = root ? mapped_by(root->inputs[0], Fn::Add) : nullptr;
    if (sum == nullptr || d->type != node.output()->type) return nullptr;
    const size_t side = averaged(sum->inputs[0]) ? 0 : 1;
    const Value* squares = averaged(sum->inputs[side]);
    const std::optional<double> epsilon = number_in(sum->inputs[1 - side]);
    const Node* square = squares ? mapped_by(squares, Fn::Mul) : nullptr;
    if (!epsilon || square == nullptr || square->inputs[0] != d || square->inputs[1] != d) return nullptr;

    const Node* difference = mapped_by(d, Fn::Sub);
    const bool centered = difference && averaged(difference->inputs[1]) == difference->inputs[0];
    return b_.add(Normalize{*epsilon, centered}, {now(centered ? difference->inputs[0] : d)});
  }
};

bool averages_squares(const Node& node) {
  return node.op.is<Reduce>() && averaged(node.output()) && mapped_by(node.inputs[0], Fn::Mul);
}

}  // namespace

const Pass kRecognizeNormalization{"recognize_normalization", averages_squares, run_rewriter<RecognizeNormalization>};

}  // namespace ranvier::passes
