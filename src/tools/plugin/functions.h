#pragma once

#include <string>
#include <vector>

#include "ir/ops.h"

namespace ranvier::tools::plugin {

// A scalar function in C++, over support.h. `dtype` is that of its last operand.
std::string expression_of(const ir::Map& map, DType dtype, std::vector<std::string> operands);

}  // namespace ranvier::tools::plugin
