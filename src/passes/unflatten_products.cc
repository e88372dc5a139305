#include "passes/passes.h"
#include "passes/rewriter.h"

namespace ranvier::passes {
namespace {

using namespace ir;

class UnflattenProducts : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value* improve(const Node& node) override {
    if (!node.op.is<Reshape>() || node.output()->rank() < 2 || node.output()->is_constant) return nullptr;
    const Value* flat = node.inputs[0];
    const Value* bias = nullptr;
    if (const Node* sum = private_map(flat, Fn::Add);
        sum && sum->inputs[0]->type == flat->type && sum->inputs[1]->rank() <= 1) {
      flat = sum->inputs[0];
      bias = sum->inputs[1];
    }
    const Node* product = private_node<MatMul>(flat);
    if (product == nullptr || uses_.only_user(node.inputs[0]) != &node || product->inputs[1]->rank() != 2 ||
        !made_by<Reshape>(product->inputs[0]) || flat->dim(-1) != node.output()->dim(-1) ||
        flat->dim(-1).range().low == 0) {
      return nullptr;
    }
    Shape shape = now(node.output()->shape());
    shape.back() = now(product->inputs[0])->dim(-1);
    Value* result = b_.matmul(b_.reshape(now(product->inputs[0]), std::move(shape)), now(product->inputs[1]));
    return bias ? b_.map(Fn::Add, {result, now(bias)}) : result;
  }
};

bool multiplies_a_reshape(const Node& node) { return node.op.is<MatMul>() && made_by<Reshape>(node.inputs[0]); }

}  // namespace

const Pass kUnflattenProducts{"unflatten_products", multiplies_a_reshape, run_rewriter<UnflattenProducts>};

}  // namespace ranvier::passes
