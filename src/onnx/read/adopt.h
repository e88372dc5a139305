#pragma once

#include <ranvier_onnx.pb.h>

namespace ranvier::onnx {

// Copies into the model each registered function that it calls, so that a saved engine needs no registration.
void adopt_registered_functions(proto::ModelProto& model);

}  // namespace ranvier::onnx
