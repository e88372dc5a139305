#pragma once

#include "cpu/steps/step.h"

namespace ranvier::cpu {

// For a float32 MatMul of quantised values by quantised weights, as float_integer_products leaves it. Else null.
std::unique_ptr<runtime::Kernel> compile_byte_mat_mul(const StepSource& source);

}  // namespace ranvier::cpu
