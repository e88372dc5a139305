#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace ranvier::reference {

// Runs a module node by node on the plain kernels. New strings go into the module's pool.
std::vector<Datum> interpret(const ir::Module& module, std::span<const Datum> inputs);

// Runs one node that has no regions, and whose attributes hold only constant Dims.
std::vector<Datum> evaluate(const ir::Node& node, std::span<const Datum> inputs, StringPool& strings);

// Computes a value that is marked `is_constant`. Mapped weights that went into a computed result are evicted.
Tensor evaluate_constant(const ir::Value& value, StringPool& strings);

}  // namespace ranvier::reference
