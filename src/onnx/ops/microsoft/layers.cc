// The activations, products and normalisations that ONNX Runtime's optimiser fuses.
#include "onnx/ops/microsoft/layers.h"

#include "onnx/ops/activation.h"
#include "onnx/ops/family.h"
#include "onnx/ops/normalization.h"
#include "onnx/ops/product.h"
#include "onnx/ops/window.h"

namespace ranvier::onnx {
namespace {

template <Fn kFn>
Terms bias_gelu(const Node& n) {
  return {map(kFn, plus_input(n, n.input(0), 1))};
}

Terms bias_split_gelu(const Node& n) {
  const Term x = n.input(0, 1) + n.input(1);
  const Dim half = floor_div(x.dim(-1), 2);
  n.require(equal(half * 2, x.dim(-1)), "a width of {} has no halves", {x.dim(-1)});
  return {x.slice(-1, 0, half) * map(Fn::Gelu, x.slice(-1, half, half))};
}

Terms bias_add(const Node& n) { return {n.input(0) + n.input(1) + n.input(2)}; }

Terms quick_gelu(const Node& n) {
  const Term x = n.input(0).widened();
  const double alpha = n.real("alpha", 1.702F);
  return {(alpha == 1 ? map(Fn::Silu, x) : x * map(Fn::Sigmoid, x * alpha)).cast(n.input(0).dtype())};
}

// Applies the operator that the attribute 'activation' names, if any.
Term activated(const Node& n, Term x, const std::vector<float>& parameters) {
  const std::string name = n.text("activation", "");
  const auto parameter = [&](size_t index) {
    if (index >= parameters.size()) fail("its activation {} needs at least {} parameters", name, index + 1);
    return parameters[index];
  };
  if (name.empty()) return x;
  if (name == "Clip") return clip(x, parameter(0), parameter(1));
  if (name == "Elu") return elu(x, parameter(0));
  if (name == "HardSigmoid") return hard_sigmoid(x, parameter(0), parameter(1));
  if (name == "LeakyRelu") return leaky_relu(x, parameter(0));
  if (name == "Selu") return elu(x, parameter(0)) * parameter(1);
  if (name == "ThresholdedRelu") return thresholded_relu(x, parameter(0));
  for (const std::string_view plain : {"HardSwish", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"}) {
    if (name == plain) return lower_as(n, plain, {x});
  }
  fail("its activation '{}' is not supported", name);
}

Terms fused_conv(const Node& n) {
  const Term y = channels_last(lower_as(n, "Conv", {n.input(0), n.input(1), n.optional(2)}));
  const Term sum = n.has(3) ? y + channels_last(n.input(3, y.rank(), y.rank())) : y;
  return {channels_first(activated(n, sum, n.reals("activation_params")))};
}

Terms nhwc_conv(const Node& n) {
  return {channels_last(
      lower_as(n, "Conv", {channels_first(n.input(0, 3)), channels_first(n.input(1, 3)), n.optional(2)}))};
}

Terms fused_gemm(const Node& n) {
  std::vector<float> parameters;
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (n.has_attribute(name)) parameters.push_back(static_cast<float>(n.real(name)));
  }
  return {activated(n, lower_as(n, "Gemm", {n.input(0), n.input(1), n.optional(2)}), parameters)};
}

Terms fused_mat_mul(const Node& n) {
  const auto operand = [&](size_t index, const std::string& name) {
    Term x = n.input(index, 1);
    if (n.flag("transBatch" + name)) x = x.move_axis(0, -2);
    return n.flag("trans" + name) && x.rank() > 1 ? x.move_axis(-1, -2) : x;
  };
  return {numpy_matmul(operand(0, "A"), operand(1, "B")) * n.real("alpha", 1)};
}

Terms gemm_fast_gelu(const Node& n) {
  return {map(Fn::GeluTanh, plus_input(n, numpy_matmul(n.input(0, 1), n.input(1, 1)), 2))};
}

Term normalized(const Node& n, Term x, bool center, Term gain, Term bias) {
  return make(ir::Normalize{n.real("epsilon", 1e-12F), center},
              {x, gain.cast(x.dtype()), bias ? bias.cast(x.dtype()) : n.zeros(x.dtype(), gain.shape())});
}

template <bool kCenter>
Terms skip_normalization(const Node& n) {
  const Term sum = plus_input(n, n.input(0), kCenter ? 4 : 3) + n.input(1);
  return {normalized(n, sum, kCenter, n.input(2), kCenter ? n.optional(3) : Term()), Term(), Term(), sum};
}

template <bool kQuantized>
Terms embed_layer_normalization(const Node& n) {
  const auto real = [&](size_t index, Term x) {
    return kQuantized ? dequantized({x, n.scalar(index + 6), n.scalar(index + 11)}) : x;
  };
  const auto rows = [&](size_t table, Term ids) { return real(table, n.input(table, 2, 2).gather(0, ids)); };
  const Term tokens = n.input(0, 2, 2);
  Term sum = rows(2, tokens) + rows(3, !kQuantized && n.has(8) ? n.input(8) : n.iota(tokens.dim(1)));
  if (n.has(1)) sum = sum + rows(4, n.input(1));
  const Term mask = n.has(7) ? n.input(7, 2, 2) : n.zeros(DType::Int32, tokens.shape());
  const Term lengths = map(Fn::Equal, mask, mask.like(1)).cast(DType::Int32).reduce(Reduction::Sum, {1}).squeeze(1);
  return {normalized(n, sum, true, real(5, n.input(5)), real(6, n.input(6))), lengths, sum};
}

Term group_norm_of(const Node& n, Term x) {
  const bool is_last = n.flag("channels_last", true);
  const int64_t groups = n.integer("groups");
  if (groups < 1) fail("the attribute 'groups' is {}, but it must be positive", groups);
  Term y = normalize_groups(n.with_inputs({is_last ? channels_first(x) : x, n.input(1), n.input(2)}), groups, false);
  if (is_last) y = channels_last(y);
  return n.flag("activation") ? map(Fn::Silu, y) : y;
}

Terms group_norm(const Node& n) { return {group_norm_of(n, n.input(0, 4, 4))}; }

Terms skip_group_norm(const Node& n) {
  if (!n.flag("channels_last", true)) fail("only 'channels_last' = 1 is supported");
  const Term skip = n.input(3, 2, 4);
  const Term sum = plus_input(n, n.input(0, 4, 4) + (skip.rank() == 2 ? skip.unsqueeze(1).unsqueeze(1) : skip), 4);
  return {group_norm_of(n, sum), sum};
}

constexpr Operator kFusedLayersOperators[] = {
    {"BiasAdd", 1, bias_add, kMicrosoftDomain},
    {"BiasGelu", 1, bias_gelu<Fn::Gelu>, kMicrosoftDomain},
    {"BiasSplitGelu", 1, bias_split_gelu, kMicrosoftDomain},
    {"EmbedLayerNormalization", 1, embed_layer_normalization<false>, kMicrosoftDomain},
    {"FastGelu", 1, bias_gelu<Fn::GeluTanh>, kMicrosoftDomain},
    {"FusedConv", 1, fused_conv, kMicrosoftDomain},
    {"FusedGemm", 1, fused_gemm, kMicrosoftDomain},
    {"FusedMatMul", 1, fused_mat_mul, kMicrosoftDomain},
    {"Gelu", 1, bias_gelu<Fn::Gelu>, kMicrosoftDomain},
    {"GemmFastGelu", 1, gemm_fast_gelu, kMicrosoftDomain},
    {"GroupNorm", 1, group_norm, kMicrosoftDomain},
    {"NhwcConv", 1, nhwc_conv, kMicrosoftDomain},
    {"QEmbedLayerNormalization", 1, embed_layer_normalization<true>, kMicrosoftDomain},
    {"QuickGelu", 1, quick_gelu, kMicrosoftDomain},
    {"SkipGroupNorm", 1, skip_group_norm, kMicrosoftDomain},
    {"SkipLayerNormalization", 1, skip_normalization<true>, kMicrosoftDomain},
    {"SkipSimplifiedLayerNormalization", 1, skip_normalization<false>, kMicrosoftDomain},
    {"TransposeMatMul", 1, fused_mat_mul, kMicrosoftDomain},
};

}  // namespace

std::span<const Operator> fused_layers_operators() { return kFusedLayersOperators; }

}  // namespace ranvier::onnx
