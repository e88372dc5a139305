#pragma once

#include <vector>

#include "ir/uses.h"
#include "plan/target.h"
#include "plan/task.h"

namespace ranvier::plan {

// Nodes that run as one step.
struct Group {
  std::vector<const ir::Node*> nodes;  // in order; those of a prologue, the task's node, then those of its epilogue
  Task task;
  std::vector<const ir::Value*> inputs;
  std::vector<const ir::Value*> outputs;
};

// The groups of one graph, without its regions', in an order in which they can run. Constants are left out, and each
// check comes as soon as its symbols are set.
std::vector<Group> fuse(const ir::Graph& graph, const ir::Uses& uses, const Target& target);

}  // namespace ranvier::plan
