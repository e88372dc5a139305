#include "tools/model/nodes.h"

#include <algorithm>
#include <unordered_set>

namespace ranvier::tools {
namespace {

using NodeVisitor = std::function<void(const Node&, const ir::OriginPtr&)>;

void visit_nodes(const Graph& graph, const ir::OriginPtr& parent, const NodeVisitor& visit) {
  for (const Node& node : graph.nodes) {
    const ir::OriginPtr origin = origin_of(node, parent);
    visit(node, origin);
    for (const Attribute& each : node.attributes) {
      if (each.graph) visit_nodes(*each.graph, origin, visit);
    }
  }
}

void keep_needed(Graph& graph, std::unordered_set<std::string>& needed) {
  for (const Port& port : graph.outputs) needed.insert(port.name);
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.outputs,
                                [&](const std::string& name) { return !name.empty() && needed.contains(name); });
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_dead(*node)) continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    for (const Attribute& each : node->attributes) {
      if (each.graph) keep_needed(*each.graph, needed);
    }
  }
  for (const Port& port : graph.inputs) needed.insert(port.name);
  std::erase_if(graph.nodes, is_dead);
  std::erase_if(graph.initializers, [&](const auto& initializer) { return !needed.contains(initializer.name); });
}

}  // namespace

bool is(const Node& node, std::string_view op_type) { return node.op_type == op_type && node.domain.empty(); }

bool is_any(const Node& node, std::initializer_list<std::string_view> op_types) {
  return node.domain.empty() && std::ranges::find(op_types, node.op_type) != op_types.end();
}

const std::string& input(const Node& node, size_t index) {
  static const std::string none;
  return index < node.inputs.size() ? node.inputs[index] : none;
}

const Attribute* attribute(const Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
  return found == node.attributes.end() ? nullptr : &*found;
}

int64_t integer(const Node& node, std::string_view name, int64_t fallback) {
  const Attribute* found = attribute(node, name);
  return found && !found->ints.empty() ? found->ints[0] : fallback;
}

float real(const Node& node, std::string_view name, float fallback) {
  const Attribute* found = attribute(node, name);
  return found && !found->floats.empty() ? found->floats[0] : fallback;
}

std::string text(const Node& node, std::string_view name, std::string_view fallback) {
  const Attribute* found = attribute(node, name);
  return found && !found->strings.empty() ? found->strings[0] : std::string(fallback);
}

Ints integers(const Node& node, std::string_view name) {
  const Attribute* found = attribute(node, name);
  return found ? found->ints : Ints();
}

Graph* subgraph(const Node& node, std::string_view name) {
  const Attribute* found = attribute(node, name);
  return found ? found->graph.get() : nullptr;
}

Attribute integer_attribute(std::string name, int64_t value) {
  return {.name = std::move(name), .kind = Attribute::Kind::Int, .ints = {value}};
}

Attribute integers_attribute(std::string name, Ints values) {
  return {.name = std::move(name), .kind = Attribute::Kind::Ints, .ints = std::move(values)};
}

Attribute texts_attribute(std::string name, Names values) {
  return {.name = std::move(name), .kind = Attribute::Kind::Strings, .strings = std::move(values)};
}

void set(Node& node, Attribute value) {
  unset(node, value.name);
  node.attributes.push_back(std::move(value));
}

void unset(Node& node, std::string_view name) {
  std::erase_if(node.attributes, [&](const Attribute& each) { return each.name == name; });
}

Node make_node(std::string op_type, Names inputs, std::string output, std::vector<Attribute> attributes) {
  Node node{.name = output, .outputs = {std::move(output)}};
  become(node, std::move(op_type), std::move(inputs), std::move(attributes));
  return node;
}

void become(Node& node, std::string op_type, Names inputs, std::vector<Attribute> attributes) {
  node.domain.clear();
  node.overload.clear();
  node.op_type = std::move(op_type);
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
}

void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit) {
  visit(graph);
  for (const Node& node : graph.nodes) {
    for (const Attribute& each : node.attributes) {
      if (each.graph) for_each_graph(*each.graph, visit);
    }
  }
}

void for_each_node(const Graph& graph, const NodeVisitor& visit) { visit_nodes(graph, nullptr, visit); }

void for_each_mention(Graph& graph, const std::function<void(std::string&)>& visit) {
  for_each_graph(graph, [&](Graph& each) {
    for (Port& port : each.inputs) visit(port.name);
    for (Port& port : each.outputs) visit(port.name);
    for (auto& initializer : each.initializers) visit(initializer.name);
    for (Node& node : each.nodes) {
      for (std::string& name : node.inputs) visit(name);
      for (std::string& name : node.outputs) visit(name);
    }
  });
}

void for_each_definition(const Graph& graph, const std::function<void(const std::string&)>& visit) {
  for (const Port& port : graph.inputs) {
    if (!port.has_default) visit(port.name);
  }
  for (const auto& initializer : graph.initializers) visit(initializer.name);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty()) visit(name);
    }
  }
}

void for_each_use(const Node& node, const std::function<void(const std::string&)>& visit) {
  for (const std::string& name : node.inputs) {
    if (!name.empty()) visit(name);
  }
  for (const Attribute& each : node.attributes) {
    if (!each.graph) continue;
    for (const Node& inner : each.graph->nodes) for_each_use(inner, visit);
    for (const Port& port : each.graph->outputs) visit(port.name);
  }
}

Graph clone(const Graph& graph) {
  Graph copy = graph;
  for (Node& node : copy.nodes) {
    for (Attribute& each : node.attributes) {
      if (each.graph) each.graph = std::make_shared<Graph>(clone(*each.graph));
    }
  }
  return copy;
}

int64_t count_nodes(const Graph& graph) {
  int64_t count = std::ssize(graph.nodes);
  for (const Node& node : graph.nodes) {
    for (const Attribute& each : node.attributes) count += each.graph ? count_nodes(*each.graph) : 0;
  }
  return count;
}

void remove_dead_nodes(Graph& graph) {
  std::unordered_set<std::string> needed;
  keep_needed(graph, needed);
}

const Port* find_port(const std::vector<Port>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found == ports.end() ? nullptr : &*found;
}

std::string list_names(const std::vector<Port>& ports) {
  std::string list;
  for (size_t i = 0; i < ports.size(); ++i) {
    list += fmt::format("{}'{}'", i == 0 ? "" : i + 1 == ports.size() ? " and " : ", ", ports[i].name);
  }
  return list.empty() ? "none" : list;
}

}  // namespace ranvier::tools
