#pragma once

#include "onnx/node.h"

namespace ranvier::onnx {

// Normalises each of `groups` runs of channels, and then scales each channel, or each group.
Term normalize_groups(const Node& n, Dim groups, bool scales_groups);

}  // namespace ranvier::onnx
