#pragma once

#include "ir/graph.h"

namespace ranvier {

// Removes the nodes, loop-carried values and region results that neither the graph's results nor a check needs.
void remove_dead_code(ir::Graph& graph);

}  // namespace ranvier
