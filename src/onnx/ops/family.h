// Each file in this folder lowers one family of operators, and ends with its part of the table.
#pragma once

#include <span>

#include "onnx/node.h"

namespace ranvier::onnx {

inline constexpr std::string_view kClassicalDomain = "ai.onnx.ml";
inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
inline constexpr std::string_view kTensorRtDomain = "TRT";

struct Operator {
  std::string_view name;
  int64_t since;  // the oldest operator set that `lower` serves; it asks for Node::version where later ones differ
  Terms (*lower)(const Node& node);
  std::string_view domain = {};
};

// Of the standard domain, for another operator's lowering to build on. It must exist.
const Operator& standard_operator(std::string_view name);

// The first result of a standard operator with these inputs, and with the attributes of `n`.
inline Term lower_as(const Node& n, std::string_view name, const Terms& inputs) {
  return standard_operator(name).lower(n.with_inputs(inputs)).at(0);
}

// clang-format off
#define RANVIER_FAMILIES(X) \
  X(activation) X(arithmetic) X(attention) X(constant) X(control) X(convolution) X(einsum) X(gguf) \
  X(indexing) X(loss) X(normalization) X(packing) X(pooling) X(product) X(quantization) \
  X(random) X(recurrent) X(reduction) X(resampling) X(sampling) X(selection) X(sequence) \
  X(shape) X(signal) X(slicing) X(tensorrt) X(text) \
  /* ml/ */ X(features) X(linear_models) X(maps) X(trees) \
  /* microsoft/ */ X(block_weights) X(fused_attention) X(fused_layers) X(quantized_layers)
// clang-format on

#define RANVIER_DECLARE(family) std::span<const Operator> family##_operators();
RANVIER_FAMILIES(RANVIER_DECLARE)
#undef RANVIER_DECLARE

}  // namespace ranvier::onnx
