#include "tools/compare/excerpt.h"

namespace ranvier::tools {

Excerpts::Excerpts(const Document& document) : document_(document) {
  for_each_graph(document.graph(), [&](const Graph& graph) {
    for (const auto& [name, value] : graph.initializers) constants_[name] = &value;
  });
}

const Tensor* Excerpts::constant(const std::string& name) const {
  const auto found = constants_.find(name);
  return found == constants_.end() ? nullptr : found->second;
}

Document Excerpts::make(std::vector<Node> nodes, const Names& outputs, const Inputs& values) const {
  Graph graph = clone({.nodes = std::move(nodes)});
  std::unordered_set<std::string> defined;
  for_each_graph(graph, [&](const Graph& each) {
    for_each_definition(each, [&](const std::string& name) { defined.insert(name); });
  });
  const auto provide = [&](const std::string& name) {
    if (!defined.insert(name).second) return;
    if (const auto given = values.find(name); given != values.end()) {
      graph.inputs.push_back(port_for(name, given->second));
    } else if (const Tensor* stored = constant(name)) {
      graph.initializers.push_back({name, *stored});
    } else if (const Port* optional = find_port(document_.graph().inputs, name)) {
      graph.inputs.push_back(*optional);
    }
  };
  for (const Node& node : graph.nodes) for_each_use(node, provide);
  for (const std::string& name : outputs) graph.outputs.push_back({name});
  return document_.with_graph(std::move(graph));
}

Port port_for(const std::string& name, const Datum& value) {
  if (value.is_list()) {
    // An empty list does not tell its type.
    const DType dtype = value.items().empty() ? DType::Float32 : value.items()[0].tensor().dtype;
    return {.name = name, .dtype = dtype, .is_sequence = true};
  }
  Port port{name, value.tensor().dtype, std::vector<Port::Axis>()};
  for (const int64_t size : value.tensor().shape) port.shape->push_back({size});
  return port;
}

Inputs inputs_for(const Document& document, const Inputs& values) {
  Inputs inputs;
  for (const Port& port : document.graph().inputs) {
    if (const auto given = values.find(port.name); given != values.end()) inputs.insert(*given);
  }
  return inputs;
}

}  // namespace ranvier::tools
