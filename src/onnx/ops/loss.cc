#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Term likelihood_loss(const Node& n, Term log_probabilities) {
  const Term given = n.input(1).cast(DType::Int64);
  const Term ignored = n.has_attribute("ignore_index") ? map(Fn::Equal, given, n.index(n.integer("ignore_index")))
                                                       : n.zeros(DType::Bool, given.shape());
  const Term target = where(ignored, n.index(0), given);
  const Term picked = make(ir::GatherElements{1}, {log_probabilities, target.unsqueeze(1)}).squeeze(1);
  const Term weights =
      where(ignored, picked.like(0), n.has(2) ? n.input(2, 1, 1).widened().gather(0, target) : picked.like(1));
  const Term losses = where(ignored, picked.like(0), -picked * weights);
  const auto total = [](Term x) { return x.reduce(Reduction::Sum, axis_range(0, x.rank())).reshape({}); };
  const size_t reduction = n.choice("reduction", {"mean", "sum", "none"});
  return (reduction == 0   ? total(losses) / total(weights)
          : reduction == 1 ? total(losses)
                           : losses)
      .cast(n.input(0).dtype());
}

Terms negative_log_likelihood(const Node& n) { return {likelihood_loss(n, n.input(0, 2).widened())}; }

Terms softmax_cross_entropy(const Node& n) {
  const Term log_probabilities = make(ir::Softmax{1, true}, {n.input(0, 2).widened()});
  return {likelihood_loss(n, log_probabilities), log_probabilities.cast(n.input(0).dtype())};
}

constexpr Operator kLossOperators[] = {
    {"NegativeLogLikelihoodLoss", 12, negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy},
};

}  // namespace

std::span<const Operator> loss_operators() { return kLossOperators; }

}  // namespace ranvier::onnx
