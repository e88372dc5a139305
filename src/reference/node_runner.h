#pragma once

#include <functional>

#include "reference/kernels.h"

namespace ranvier::reference {

// Runs a node's plain kernel into outputs that own their bytes. Errors do not name the node yet.
std::vector<Datum> run_node(const ir::Node& node, std::span<const Datum> inputs,
                            const std::function<int64_t(Dim)>& size_of, StringPool& strings);

}  // namespace ranvier::reference
