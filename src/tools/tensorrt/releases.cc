#include <algorithm>

#include "tools/tensorrt/tensorrt.h"

namespace ranvier::tools::tensorrt {
namespace {

constexpr Release kReleases[] = {{6, 10}, {7, 11}, {8, 17}, {10, 24}};
constexpr int kDefaultRelease = 8;

// Each release's table marks these as not supported, and so do those of all earlier ones.
constexpr std::pair<int, std::string_view> kMissing[] = {
    {10,
     " AffineGrid Bernoulli BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im Compress"
     " ConcatFromSequence ConvInteger DFT Det DynamicQuantizeLinear ImageDecoder MatMulInteger MaxRoiPool MaxUnpool"
     " MelWeightMatrix Multinomial NegativeLogLikelihoodLoss Optional OptionalGetElement OptionalHasElement QLinearConv"
     " QLinearMatMul RegexFullMatch SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert"
     " SequenceLength SequenceMap SoftmaxCrossEntropyLoss SplitToSequence StringConcat StringNormalizer StringSplit"
     " Swish TfIdfVectorizer Unique "},
    {8,
     " BlackmanWindow HammingWindow HannWindow Hardmax IsInf LayerNormalization STFT"
     // These came after its newest opset.
     " Attention CastLike DeformConv Gelu GroupNormalization Mish RMSNormalization RotaryEmbedding TensorScatter "},
    {7,
     " CumSum EyeLike GatherElements GatherND GlobalLpPool If IsNaN LpNormalization LpPool MeanVarianceNormalization "
     "Mod"
     " NonMaxSuppression NonZero OneHot RandomNormal RandomNormalLike ReverseSequence RoiAlign Round Scatter"
     " ScatterElements ScatterND Shrink Sign Xor"
     // These came after its newest opset.
     " Celu Einsum GreaterOrEqual GridSample HardSwish LessOrEqual Trilu "},
    {6,
     " And ConstantOfShape DequantizeLinear Equal Erf Expand GRU Greater LSTM Less Loop Not Or QuantizeLinear RNN"
     " RandomUniform RandomUniformLike Range Scan Size Tile Where "},
};

Step each_node(Rewriter::Rule rule) {
  return [rule = std::move(rule)](Rewriter& r) { return r.run({&rule, 1}); };
}

}  // namespace

bool Release::supports(std::string_view op_type) const {
  // Where the tables do not follow the rule above.
  if (op_type == "Dropout" || op_type == "Reciprocal") return number != 7;
  const std::string word = fmt::format(" {} ", op_type);
  return std::ranges::none_of(kMissing, [&](const auto& missing) {
    return number <= missing.first && missing.second.find(word) != std::string_view::npos;
  });
}

std::optional<Release> release_for(const std::string& target) {
  if (target.empty()) return std::nullopt;
  for (const Release& release : kReleases) {
    if (target == fmt::format("tensorrt:{}", release.number)) return release;
    if (target == "tensorrt" && release.number == kDefaultRelease) return release;
  }
  fail("there is no target '{}'; expected tensorrt, or tensorrt:RELEASE with 6, 7, 8 or 10", target);
}

std::vector<Step> steps(const Release& release) {
  const Step respell = each_node([=](Rewriter& r, Node& node) { return respell_operator(r, node, release); });
  const Step unrolling = each_node([=](Rewriter& r, Node& node) { return unroll(r, node, release); });
  std::vector<Step> all = {retype_float64, respell, each_node(count_from_turn), each_node(give_trip_count)};
  if (release.supports("LSTM")) all.push_back(each_node(fuse_recurrent_cell));
  // Unrolling a loop may fix the count of one inside it.
  all.insert(all.end(), {unrolling, unrolling});
  if (release.supports("Where")) all.push_back(each_node(select_instead_of_branching));
  all.emplace_back([=](Rewriter& r) { return retype_uint8(r, release); });
  return all;
}

}  // namespace ranvier::tools::tensorrt
