// Which lowering serves which operator.
#pragma once

#include "onnx/ops/family.h"
#include "onnx/source.h"

namespace ranvier::onnx {

// Of the standard domain. A newer one may have changed any operator.
inline constexpr int64_t kNewestOperatorSet = 29;

// These two throw where there is none.
int64_t version_for(const source::Node& node, const source::OperatorSets& sets);
const Operator& operator_for(const source::Node& node, int64_t version);

// The model's own function that `node` calls. A lowering of ours comes first.
const source::Function* function_for(const source::Model& model, const source::Node& node,
                                     const source::OperatorSets& sets);

}  // namespace ranvier::onnx
