#pragma once

#include <string_view>

namespace ranvier::onnx {

// Throws where a file's first bytes show it to be something that is often mistaken for a model.
void refuse_other_formats(std::string_view head);

}  // namespace ranvier::onnx
