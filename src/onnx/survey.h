#pragma once

#include "onnx/faults.h"
#include "onnx/source.h"

namespace ranvier::onnx {

// Finds the faults that need no shapes, in every node that the main graph can reach: also in those that are lowered
// late or never. Bounds how deep and how large the graph gets once its functions are expanded, and says whether it
// is within those bounds and so safe to lower.
bool survey(const source::Model& model, Faults& faults);

}  // namespace ranvier::onnx
