#pragma once

#include "ranvier/model.h"
#include "trtexec/flags.h"

namespace ranvier::trtexec {

// The model that --onnx names, with the element types that --inputIOFormats and --outputIOFormats ask for.
Model read_with_formats(const Flags& flags);

}  // namespace ranvier::trtexec
