// For the few operators that no lowering can express.
#pragma once

#include "onnx/node.h"

namespace ranvier::onnx {

// Takes dense inputs, and gives results of any shape. New strings go into `strings`.
using Routine = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs, StringPool& strings)>;

// Adds an ir::Call. Its results come back flat, for the lowering to reshape.
Terms call(const Node& n, const Terms& inputs, std::vector<DType> results, Routine routine, bool is_pure = true);

}  // namespace ranvier::onnx
