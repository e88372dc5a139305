#pragma once

#include "onnx/term.h"

namespace ranvier::onnx {

// As NumPy's: either operand may be a vector.
Term numpy_matmul(Term a, Term b);

}  // namespace ranvier::onnx
