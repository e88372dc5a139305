// All that the page shows. Nodes go by name, which is unique here, and tensors by id.
#pragma once

#include "tools/check.h"

namespace ranvier::tools {

struct Drawing {
  struct Graph;

  struct Node {
    std::string name;
    std::string op_type;
    Names inputs;
    Names outputs;
    Names attributes;  // each as "name = value"
    std::vector<Graph> graphs;
  };

  struct Graph {
    std::string role;  // the attribute that holds it
    Names inputs;
    Names outputs;
    std::vector<Node> nodes;
  };

  struct Tensor {
    std::string id;
    std::string name;
    std::string type;
    std::optional<std::string> value;  // of one that is stored in the model; empty where it is too large to show
  };

  struct Step {
    std::string kernel;
    Names nodes;
    double seconds = 0;  // in one run
  };

  Findings findings;
  Graph graph;
  std::vector<Tensor> tensors;
  bool is_built = false;
  bool is_profiled = false;
  std::vector<Step> steps;
};

std::string to_json(const Drawing& drawing);

}  // namespace ranvier::tools
