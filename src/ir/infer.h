#pragma once

#include <vector>

#include "ir/graph.h"

namespace ranvier::ir {

struct Inference {
  std::vector<Type> types;    // Dim::unknown() in a tensor type marks a size that running the node decides
  std::vector<Check> checks;  // what must hold at run time and is not proven
};

// The type rule of a node that has its operation, inputs and regions. Kernels rely on it and check no shape again.
// Throws ShapeError where shapes can never fit, and Error for any other fault.
Inference infer(const Node& node);

// The shape that `a` and `b` broadcast to. What that needs is added to `checks`.
Shape broadcast_shapes(const Shape& a, const Shape& b, std::vector<Check>& checks);

}  // namespace ranvier::ir
