#pragma once

#include "onnx/scope.h"

namespace ranvier::onnx {

// The nodes of one graph that cannot be lowered yet, with all that depend on them.
struct Postponed {
  std::vector<const source::Node*> nodes;
  std::vector<Undecided> questions;
  std::vector<const std::string*> outputs;  // of the graph, that these nodes give
};

// Adds one ir::Deferred for them, and gives the outputs, boxed.
ir::Values defer(const Scope& scope, const Postponed& postponed);

}  // namespace ranvier::onnx
