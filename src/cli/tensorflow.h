// `ranvier build` of a SavedModel or a frozen GraphDef.
#pragma once

#include <functional>

#include "cli/arguments.h"
#include "engine/core.h"

namespace ranvier::cli {

// Gives the bytes of an ONNX model. Only the Python package can call TensorFlow; it sets this when it is imported.
inline std::function<std::string(const Arguments&, const detail::Settings&)> convert_tensorflow;

// Null where the model is not TensorFlow's.
std::shared_ptr<const detail::Core> build_from_tensorflow(const Arguments& arguments, const detail::Settings& settings);

}  // namespace ranvier::cli
