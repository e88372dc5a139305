#pragma once

#include "tools/plugin/writer.h"

namespace ranvier::tools::plugin {

// One loop nest, or one CUDA kernel. Its body runs for each index i0, i1... of `extent`, in any order or all at once.
struct Stage {
  std::string name;
  Shape extent;
  std::string body;
};

// Whether the node's elements cost too much to be computed anew wherever they are read.
bool is_stored(const ir::Node& node);

// These fill buffers: of a stored node's outputs, and the named one with any value.
std::vector<Stage> stages_of(const ir::Node& node, const Buffers& buffers);
Stage stage_storing(const ir::Value* value, const std::string& buffer, const Buffers& buffers);

}  // namespace ranvier::tools::plugin
