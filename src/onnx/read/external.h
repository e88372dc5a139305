#pragma once

#include <filesystem>
#include <optional>

#include "base/file.h"
#include "onnx/faults.h"
#include "onnx/source.h"

namespace ranvier::onnx {
namespace proto {
class ModelProto;
}

// Copies the data that `model` keeps in other files to `store`, and points its tensors there. Those files must lie in
// the folder of `path`, the model's own file; a model that has no file may have no external data.
ExternalParts gather_external_data(proto::ModelProto& model, const std::optional<std::filesystem::path>& path,
                                   Spool& store, Faults& faults);

}  // namespace ranvier::onnx
