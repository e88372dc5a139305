// Which lowering serves which operator.
#pragma once

#include "onnx/ops/family.h"
#include "onnx/source.h"

namespace ranvier::onnx {

// An operator set that is newer than the lowerings may have changed any operator.
void refuse_future_version(std::string_view domain, int64_t version);

bool is_built_in(std::string_view domain, std::string_view name);

// In order of domain and name.
std::vector<const Operator*> all_operators();

// Throws unless the node's operator has a lowering in its opset, and has all of the node's attributes there.
void check_operator(const source::Node& node, const source::OperatorSets& sets);

// These two throw where there is none.
int64_t version_for(const source::Node& node, const source::OperatorSets& sets);
const Operator& operator_for(const source::Node& node, const source::OperatorSets& sets);

// The model's own function that `node` calls. A lowering of ours comes first.
const source::Function* function_for(const source::Model& model, const source::Node& node,
                                     const source::OperatorSets& sets);

}  // namespace ranvier::onnx
