// The fused operators that ONNX Runtime's optimiser writes into transformers, apart from attention.
#include "onnx/ops/family.h"
#include "onnx/ops/product.h"

namespace ranvier::onnx {
namespace {

Term with_bias(const Node& n, Term x, size_t index) { return n.has(index) ? x + n.input(index) : x; }

template <Fn kFn>
Terms bias_gelu(const Node& n) {
  return {map(kFn, with_bias(n, n.input(0), 1))};
}

Terms quick_gelu(const Node& n) {
  const Term x = n.input(0).widened();
  return {(x * map(Fn::Sigmoid, x * n.real("alpha", 1.702F))).cast(n.input(0).dtype())};
}

Terms fused_mat_mul(const Node& n) {
  const auto operand = [&](size_t index, const std::string& name) {
    Term x = n.input(index, 1);
    if (n.flag("transBatch" + name)) x = x.move_axis(0, -2);
    return n.flag("trans" + name) && x.rank() > 1 ? x.move_axis(-1, -2) : x;
  };
  return {numpy_matmul(operand(0, "A"), operand(1, "B")) * n.real("alpha", 1)};
}

Term normalize(const Node& n, Term x, bool center, Term gain, Term bias) {
  return make(ir::Normalize{n.real("epsilon", 1e-12F), center},
              {x, gain, bias ? bias : n.zeros(x.dtype(), gain.shape())});
}

template <bool kCenter>
Terms skip_normalization(const Node& n) {
  const Term sum = with_bias(n, n.input(0), kCenter ? 4 : 3) + n.input(1);
  return {normalize(n, sum, kCenter, n.input(2), kCenter ? n.optional(3) : Term()), Term(), Term(), sum};
}

Terms embed_layer_normalization(const Node& n) {
  const Term tokens = n.input(0, 2, 2);
  Term sum =
      n.input(2, 2, 2).gather(0, tokens) + n.input(3, 2, 2).gather(0, n.has(8) ? n.input(8) : n.iota(tokens.dim(1)));
  if (n.has(1)) sum = sum + n.input(4, 2, 2).gather(0, n.input(1));
  const Term mask = n.has(7) ? n.input(7, 2, 2) : n.zeros(DType::Int32, tokens.shape());
  const Term lengths = map(Fn::Equal, mask, mask.like(1)).cast(DType::Int32).reduce(Reduction::Sum, {1}).squeeze(1);
  return {normalize(n, sum, true, n.input(5), n.input(6)), lengths, sum};
}

constexpr Operator kOperators[] = {
    {"BiasGelu", 1, bias_gelu<Fn::Gelu>, kMicrosoftDomain},
    {"EmbedLayerNormalization", 1, embed_layer_normalization, kMicrosoftDomain},
    {"FastGelu", 1, bias_gelu<Fn::GeluTanh>, kMicrosoftDomain},
    {"FusedMatMul", 1, fused_mat_mul, kMicrosoftDomain},
    {"Gelu", 1, bias_gelu<Fn::Gelu>, kMicrosoftDomain},
    {"QuickGelu", 1, quick_gelu, kMicrosoftDomain},
    {"SkipLayerNormalization", 1, skip_normalization<true>, kMicrosoftDomain},
    {"SkipSimplifiedLayerNormalization", 1, skip_normalization<false>, kMicrosoftDomain},
};

}  // namespace

std::span<const Operator> fused_layers_operators() { return kOperators; }

}  // namespace ranvier::onnx
