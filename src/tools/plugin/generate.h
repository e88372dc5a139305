// `ranvier plugin`: turns nodes of a model into the operators of a plugin.
#pragma once

#include "tools/model/document.h"

namespace ranvier::tools::plugin {

struct Choice {
  std::vector<std::string> op_types;
  std::vector<std::string> nodes;
  std::string mapping;  // a JSON object from the names of nodes to those of their operators, or empty
};

struct Generated {
  std::filesystem::path library;
  std::vector<std::string> replaced;  // a line for each node
  std::vector<std::string> refused;   // likewise, with the reason; these stay in the model as they were
  std::vector<std::string> kept;      // source files that had been edited, and were compiled as they are
};

// Changes the document's nodes, and writes and compiles the plugin in a folder of its own under `parent`.
// The compiler's messages go to the standard streams. Throws where no node can be replaced.
Generated generate(Document& document, const Choice& choice, const std::filesystem::path& parent);

}  // namespace ranvier::tools::plugin
