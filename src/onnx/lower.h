#pragma once

#include "onnx/faults.h"
#include "onnx/import.h"

namespace ranvier::onnx {

// As import_model, but it adds the faults to those of earlier stages. The module is good only if there are none.
ir::Module lower_model(const std::shared_ptr<const Model>& model, const ImportOptions& options, Faults& faults);

}  // namespace ranvier::onnx
