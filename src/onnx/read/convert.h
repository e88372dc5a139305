#pragma once

#include "onnx/faults.h"
#include "onnx/source.h"

namespace ranvier::onnx {
namespace proto {
class ModelProto;
}

// Fills `out` from a model whose only external data lies in `store`.
void convert(const proto::ModelProto& model, const SharedBytes& store, source::Model& out, Faults& faults);

}  // namespace ranvier::onnx
