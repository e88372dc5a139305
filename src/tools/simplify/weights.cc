// Constants that go into the weights or the bias of a convolution or a product.
#include <algorithm>
#include <cmath>

#include "base/numeric.h"
#include "tools/simplify/rules.h"

namespace ranvier::tools {
namespace {

using Numbers = std::vector<double>;

// A node with constant weights whose results have their channels on axis 1.
struct Layer {
  const Node* node;
  const Tensor* weights;
  int64_t channels;
  int rank;
  Numbers bias;
};

// The elements of a constant that has one for each channel, or one for all.
std::optional<Numbers> for_each_channel(const Tensor* tensor, int64_t channels) {
  if (tensor == nullptr || (tensor->count() != channels && tensor->count() != 1)) return std::nullopt;
  Numbers numbers(channels);
  for (int64_t i = 0; i < channels; ++i) numbers[i] = element_as_double(*tensor, i % tensor->count());
  return numbers;
}

// Whether it broadcasts along axis 1 alone of a tensor of this rank.
bool lies_along_channels(const Tensor& tensor, int rank) {
  const int axis = tensor.rank() - (rank - 1);
  return tensor.rank() <= rank && (tensor.count() == 1 || (axis >= 0 && tensor.shape[axis] == tensor.count()));
}

std::optional<Layer> layer_before(const Rewriter& r, const std::string& name) {
  const Node* node = r.sole_maker(name);
  const Tensor* weights =
      node && is_any(*node, {"Conv", "ConvTranspose", "Gemm", "MatMul"}) ? r.constant(input(*node, 1)) : nullptr;
  if (weights == nullptr || weights->rank() < 2 || weights->count() == 0 ||
      (weights->dtype != DType::Float32 && weights->dtype != DType::Float16)) {
    return std::nullopt;
  }
  const ir::Value* x = r.facts().tensor(input(*node, 0));
  if (is(*node, "MatMul") && (x == nullptr || x->rank() != 2 || weights->rank() != 2)) return std::nullopt;
  if (real(*node, "beta", 1) != 1) return std::nullopt;
  Layer layer{node, weights, weights->shape[1] * integer(*node, "group", 1), weights->rank()};
  if (is(*node, "Conv") || integer(*node, "transB", 0) != 0) layer.channels = weights->shape[0];
  if (layer.channels < 1 || layer.channels > weights->count()) return std::nullopt;
  layer.bias.resize(layer.channels);
  if (input(*node, 2).empty()) return layer;
  const Tensor* bias = r.constant(node->inputs[2]);
  const std::optional<Numbers> numbers = for_each_channel(bias, layer.channels);
  if (!numbers || (is(*node, "Gemm") && !lies_along_channels(*bias, 2))) return std::nullopt;
  layer.bias = *numbers;
  return layer;
}

Tensor scaled_weights(const Layer& layer, const Numbers& scale) {
  const Tensor result = converted(*layer.weights, DType::Float32).clone();
  const Extents& shape = result.shape;
  const bool channels_first = is(*layer.node, "Conv") || integer(*layer.node, "transB", 0) != 0;
  const int64_t rows_in_group = std::max<int64_t>(shape[0] * shape[1] / layer.channels, 1);
  const int64_t run = result.count() / shape[0] / (channels_first ? 1 : shape[1]);
  auto* element = result.as<float>();
  for (int64_t i = 0, runs = result.count() / run; i < runs; ++i) {
    const int64_t channel = channels_first ? i : i / shape[1] / rows_in_group * shape[1] + i % shape[1];
    const auto factor = static_cast<float>(scale[channel % layer.channels]);
    for (const float* end = element + run; element < end; ++element) *element *= factor;
  }
  return converted(result, layer.weights->dtype);
}

// Makes `node` the layer, with its results scaled and then shifted.
bool absorb(Rewriter& r, Node& node, const Layer& layer, const Numbers& scale, const Numbers& shift) {
  const bool scales = std::ranges::count(scale, 1.0) < layer.channels;
  // Weights that others read would be stored twice.
  if (scales && r.uses(layer.node->inputs[1]) > 1) return false;
  Numbers bias(layer.channels);
  for (int64_t i = 0; i < layer.channels; ++i) {
    bias[i] = layer.bias[i] * scale[i] + shift[i];
    // In float16 a large factor could overflow a weight, though it does not overflow the result.
    const double limit = layer.weights->dtype == DType::Float16 ? 1e3 : 1e15;
    if (!std::isfinite(bias[i]) || !(std::abs(scale[i]) < limit)) return false;
  }
  Node fused = *layer.node;
  fused.outputs = {node.outputs[0]};
  if (scales) fused.inputs[1] = r.add(scaled_weights(layer, scale));
  if (!input(fused, 2).empty() || std::ranges::count(bias, 0.0) < layer.channels) {
    fused.inputs.resize(2);
    fused.inputs.push_back(r.add(converted(Tensor::of({layer.channels}, bias), layer.weights->dtype)));
    if (is(fused, "MatMul")) fused.op_type = "Gemm";
  }
  node = std::move(fused);
  return true;
}

}  // namespace

bool fold_batch_norm(Rewriter& r, Node& node) {
  if (!is(node, "BatchNormalization") || node.outputs.size() != 1 || integer(node, "training_mode", 0) != 0 ||
      integer(node, "spatial", 1) == 0) {
    return false;
  }
  const std::optional<Layer> layer = layer_before(r, input(node, 0));
  if (!layer) return false;
  std::array<Numbers, 4> operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::optional<Numbers> numbers = for_each_channel(r.constant(input(node, 1 + i)), layer->channels);
    if (!numbers) return false;
    operands[i] = *numbers;
  }
  auto& [scale, shift, mean, variance] = operands;
  for (int64_t i = 0; i < layer->channels; ++i) {
    scale[i] /= std::sqrt(variance[i] + real(node, "epsilon", 1e-5F));
    shift[i] -= mean[i] * scale[i];
  }
  return absorb(r, node, *layer, scale, shift);
}

bool fold_scale_or_shift(Rewriter& r, Node& node) {
  if (!is_any(node, {"Mul", "Add"}) || r.opset() < 7) return false;
  for (const size_t side : {0, 1}) {
    const Tensor* operand = r.constant(input(node, 1 - side));
    const std::optional<Layer> layer = operand ? layer_before(r, input(node, side)) : std::nullopt;
    if (!layer || !lies_along_channels(*operand, layer->rank) || (is(*layer->node, "MatMul") && is(node, "Add")))
      continue;
    const std::optional<Numbers> numbers = for_each_channel(operand, layer->channels);
    if (!numbers) continue;
    const Numbers neutral(layer->channels, is(node, "Mul") ? 0 : 1);
    return is(node, "Mul") ? absorb(r, node, *layer, *numbers, neutral) : absorb(r, node, *layer, neutral, *numbers);
  }
  return false;
}

bool make_gemm(Rewriter& r, Node& node) {
  if (!is(node, "Add") || r.opset() < 7) return false;
  for (const size_t side : {0, 1}) {
    const Node* product = r.sole_maker(input(node, side));
    if (product == nullptr || !is(*product, "MatMul")) continue;
    const auto is_matrix = [&](const std::string& name) {
      return r.facts().tensor(name) && r.facts().tensor(name)->rank() == 2;
    };
    const ir::Value* result = r.facts().tensor(node.inputs[side]);
    const ir::Value* sum = r.facts().tensor(node.outputs[0]);
    // Gemm stretches its addend to the product, but not the product to its addend.
    if (!std::ranges::all_of(product->inputs, is_matrix) || result == nullptr || sum == nullptr ||
        result->type != sum->type || (sum->dtype() != DType::Float32 && sum->dtype() != DType::Float16)) {
      continue;
    }
    node.name = product->name;
    node.id = product->id;
    become(node, "Gemm", {product->inputs[0], product->inputs[1], node.inputs[1 - side]});
    return true;
  }
  return false;
}

bool drop_zero_state(Rewriter& r, Node& node) {
  constexpr size_t kFirstState = 5;
  if (!is_any(node, {"LSTM", "GRU", "RNN"})) return false;
  bool changed = false;
  for (size_t i = kFirstState; i < std::min(node.inputs.size(), kFirstState + 2); ++i) {
    const ir::Value* state = r.facts().tensor(node.inputs[i]);
    if (state == nullptr || uniform_value(state) != 0) continue;
    node.inputs[i].clear();
    changed = true;
  }
  while (changed && node.inputs.back().empty()) node.inputs.pop_back();
  return changed;
}

}  // namespace ranvier::tools
