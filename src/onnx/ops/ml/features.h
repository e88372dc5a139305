#pragma once

#include "onnx/node.h"

namespace ranvier::onnx {

// For each element of x, the position of the last of the constant `keys` that equals it, or else the number of keys.
Term position_among(const Node& n, Term x, Term keys, bool must_find = false);

}  // namespace ranvier::onnx
