#pragma once

#include "onnx/faults.h"
#include "onnx/source.h"

namespace ranvier::onnx {

// Checks that every name is defined once, finds what each node's subgraphs capture, and sorts the nodes.
void link(source::Model& model, Faults& faults);

}  // namespace ranvier::onnx
