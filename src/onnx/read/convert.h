#pragma once

#include "onnx/faults.h"
#include "onnx/source.h"

namespace ranvier::onnx {
namespace proto {
class ModelProto;
class ValueInfoProto;
}  // namespace proto

// A type that a Port cannot describe, such as a sequence of sequences, leaves its dtype undefined.
Port port_of(const proto::ValueInfoProto& info);

// Fills `out` from a model whose only external data lies in `store`.
void convert(const proto::ModelProto& model, const SharedBytes& store, source::Model& out, Faults& faults);

}  // namespace ranvier::onnx
