// For the few operators that no lowering can express.
#pragma once

#include "onnx/node.h"

namespace ranvier::onnx {

// Takes dense inputs, and gives results of any shape. New strings go into `strings`.
using Routine = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs, StringPool& strings)>;

// Adds an ir::Call. Its results come back flat, for the lowering to reshape.
Terms call(const Node& n, const Terms& inputs, const std::vector<DType>& results, Routine routine, bool is_pure = true);

// The same for values of any kind. Its results own their bytes, and have the types given.
using ValueRoutine = std::function<std::vector<Datum>(std::span<const Datum> inputs)>;
Terms call_on_values(const Node& n, const Terms& inputs, std::vector<ir::Type> results, ValueRoutine routine);

}  // namespace ranvier::onnx
