#pragma once

#include <string>

#include "plan/task.h"

namespace ranvier::cuda {

// The statements that define each register after the inputs, as `r` and its number. They use formula.cuh.
std::string formula_statements(const plan::Formula& formula, std::string_view indent);

}  // namespace ranvier::cuda
