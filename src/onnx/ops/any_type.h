// The standard lets some operators take complex numbers, bools and strings, on which the core does no arithmetic.
#pragma once

#include <array>

#include "onnx/node.h"

namespace ranvier::onnx {

inline bool is_complex(DType dtype) { return dtype == DType::Complex64 || dtype == DType::Complex128; }

std::array<Term, 2> real_and_imaginary(const Node& n, Term x);

// `linear` of x in any element type. Strings need one that `only_picks` elements of x, or gives 0.
Term apply_linear(const Node& n, Term x, bool only_picks, const std::function<Term(Term)>& linear);

}  // namespace ranvier::onnx
