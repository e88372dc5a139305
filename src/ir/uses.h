#pragma once

#include <span>
#include <unordered_map>

#include "ir/graph.h"

namespace ranvier::ir {

// Who uses each value of a graph and of its regions.
class Uses {
 public:
  explicit Uses(const Graph& graph) { add(graph); }

  // One entry for each use. Null stands for a graph that gives the value as a result.
  std::span<const Node* const> of(const Value* value) const {
    const auto found = users_.find(value);
    return found == users_.end() ? std::span<const Node* const>() : found->second;
  }

  const Graph* graph_of(const Node& node) const { return graphs_.at(&node); }
  bool in_same_graph(const Node& a, const Node& b) const { return graph_of(a) == graph_of(b); }

  // The node that makes the only use of `value`, if it is in the graph that makes the value.
  const Node* only_user(const Value* value) const {
    const std::span<const Node* const> users = of(value);
    const bool alone = users.size() == 1 && users[0] && value->node && in_same_graph(*users[0], *value->node);
    return alone ? users[0] : nullptr;
  }

 private:
  void add(const Graph& graph) {
    for (const auto& node : graph.nodes) {
      graphs_[node.get()] = &graph;
      for (const Value* input : node->inputs) users_[input].push_back(node.get());
      for (const auto& region : node->regions) add(*region);
    }
    for (const Value* result : graph.results) users_[result].push_back(nullptr);
  }

  std::unordered_map<const Value*, std::vector<const Node*>> users_;
  std::unordered_map<const Node*, const Graph*> graphs_;
};

}  // namespace ranvier::ir
