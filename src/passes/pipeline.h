#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace ranvier::passes {

// Sees the module after each pass.
using Observer = std::function<void(std::string_view pass, const ir::Module& module)>;

// In the order in which they run.
std::vector<std::string_view> pass_names();

// Runs every pass. The parameters and results of the graph keep their order and element types.
void optimize(ir::Module& module, const Observer& observer = {});

}  // namespace ranvier::passes
