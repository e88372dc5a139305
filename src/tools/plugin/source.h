// The source files of a generated plugin.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace ranvier::tools::plugin {

// Their contents, by their paths within the plugin's folder.
using Files = std::map<std::string, std::string>;

struct OperatorSource {
  std::string name;
  std::string header;  // its shapes, and what it computes for one element
  std::string cpu;
  std::string cuda;
};

// `name` is an identifier. The graph's parameters are tensors whose sizes are constants or symbols of their own.
// Throws, saying what is in the way, where the graph needs something that no code can be written for.
OperatorSource write_operator(const ir::Graph& graph, const std::string& name, const std::string& op_type);

Files write_library(const std::vector<OperatorSource>& operators, const std::string& domain);

// Those that are the same in every plugin.
Files common_files();

}  // namespace ranvier::tools::plugin
