#include <algorithm>

#include "passes/passes.h"
#include "passes/rewriter.h"
#include "passes/scaled_product.h"

namespace ranvier::passes {
namespace {

using namespace ir;

class RecognizeAttention : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value* improve(const Node& node) override {
    if (!node.op.is<MatMul>() || node.output()->dtype() != DType::Float32) return nullptr;
    Attention attention;
    const Value* weights = node.inputs[0];
    if (uses_.only_user(weights) != &node) return nullptr;
    if (const Value* guarded = without_nan_guard(weights)) {
      weights = guarded;
      attention.zero_nan_rows = true;
    }
    const Softmax* softmax = made_by<Softmax>(weights);
    if (softmax == nullptr || softmax->log || softmax->axis != weights->rank() - 1) return nullptr;

    const Value* scores = weights->node->inputs[0];
    const Value* mask = nullptr;
    if (const Node* sum = private_map(scores, Fn::Add)) {
      const size_t side = scaled_matmul(sum->inputs[0]) ? 0 : 1;
      scores = sum->inputs[side];
      mask = sum->inputs[1 - side];
    }
    const Node* product = scaled_matmul(scores);
    if (product == nullptr) return nullptr;
    unscaled(scores, attention.scale);
    const Value* queries = unscaled(product->inputs[0], attention.scale);
    const Value* keys = unscaled(product->inputs[1], attention.scale);
    const Value* values = node.inputs[1];

    // A mask whose sizes are symbols of their own may be what decides the number of queries or keys.
    const int rank = node.output()->rank();
    Values inputs = {with_rows(with_rank(queries, rank), weights->dim(-2)),
                     with_rows(b_.move_axis(with_rank(keys, rank), -1, -2), weights->dim(-1)), with_rank(values, rank)};
    if (mask) inputs.push_back(with_rank(mask, rank));
    return b_.add(attention, inputs);
  }

  // x, where `value` is select(is_nan(x), 0, x).
  const Value* without_nan_guard(const Value* value) const {
    const Node* select = mapped_by(value, Fn::Select);
    const Node* test = select ? private_map(select->inputs[0], Fn::IsNan) : nullptr;
    if (test == nullptr || test->inputs[0] != select->inputs[2] || number_in(select->inputs[1]) != 0) return nullptr;
    return uses_.of(test->inputs[0]).size() == 2 && test->inputs[0]->type == value->type ? test->inputs[0] : nullptr;
  }

  // x, where `value` is a number times x, which is multiplied into `scale`; or else `value` itself.
  const Value* unscaled(const Value* value, double& scale) const {
    const ScaledProduct product = factors_of(value, uses_);
    if (product.factors.size() != 1 || product.factors[0]->type != value->type) return value;
    scale *= product.scale;
    return product.factors[0];
  }

  const Node* scaled_matmul(const Value* value) const {
    double scale = 1;
    return uses_.of(value).size() == 1 ? private_node<MatMul>(unscaled(value, scale)) : nullptr;
  }

  Value* with_rows(Value* x, Dim rows) {
    Shape shape = x->shape();
    shape[shape.size() - 2] = now(rows);
    return b_.broadcast(x, std::move(shape));
  }

  Value* with_rank(const Value* old, int rank) {
    Shape shape = now(old)->shape();
    shape.insert(shape.begin(), rank - shape.size(), 1);
    return b_.reshape(now(old), std::move(shape));
  }
};

}  // namespace

const Pass kRecognizeAttention{"recognize_attention", is_a<Softmax>, run_rewriter<RecognizeAttention>};

}  // namespace ranvier::passes
