#pragma once

#include "onnx/source.h"

namespace ranvier::onnx {

// Throws where a node of the standard's domains has an attribute twice, or one that its operator lacks in this opset.
// Ignoring `stride` for `strides` would give wrong numbers in silence.
void check_attributes(const source::Node& node, int64_t version);

}  // namespace ranvier::onnx
