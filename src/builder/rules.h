// What Builder tries before it makes a node. Each gives a value that can stand for the node's one output, or null.
#pragma once

#include "builder/builder.h"

namespace ranvier {

// Works out an operation on small tensors of sizes as expressions.
ir::Value* track_sizes(Builder& b, const ir::Node& node, const ir::Type& type);

// Identities that hold for every input, NaN and infinity included.
ir::Value* simplify(Builder& b, const ir::Node& node, const ir::Type& type);

}  // namespace ranvier
