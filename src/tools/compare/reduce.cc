// Cutting a model down to what shows a fault.
#include <algorithm>

#include "tools/compare/excerpt.h"
#include "tools/compare/trace.h"

namespace ranvier::tools {
namespace {

Names outputs_of(const Node& node) {
  Names names = node.outputs;
  std::erase(names, "");
  return names;
}

// That node and those that it depends on, in their order.
std::vector<Node> ancestry(const Graph& graph, size_t last) {
  std::unordered_set<std::string> needed;
  std::vector<Node> nodes;
  for (size_t i = last + 1; i-- > 0;) {
    const Node& node = graph.nodes[i];
    if (i < last && std::ranges::none_of(node.outputs, [&](const auto& name) { return needed.contains(name); }))
      continue;
    for_each_use(node, [&](const std::string& name) { needed.insert(name); });
    nodes.push_back(node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

// What the first `count` nodes hand to the others and to the caller.
Names crossing(const Graph& graph, size_t count) {
  std::unordered_set<std::string> read;
  for (const Port& port : graph.outputs) read.insert(port.name);
  for (size_t i = count; i < graph.nodes.size(); ++i) {
    for_each_use(graph.nodes[i], [&](const std::string& name) { read.insert(name); });
  }
  Names names;
  for (size_t i = 0; i < count; ++i) {
    std::ranges::copy_if(graph.nodes[i].outputs, std::back_inserter(names),
                         [&](const auto& name) { return read.contains(name); });
  }
  return names;
}

// The name of an output that differs, and how.
std::optional<std::pair<std::string, std::string>> first_difference(const Document& part, std::span<const Side> sides,
                                                                    const Inputs& values, const Tolerance& tolerance) {
  const Inputs inputs = inputs_for(part, values);
  const Outputs found = sides[0](part)(inputs);
  const Outputs expected = sides[1](part)(inputs);
  for (size_t i = 0; i < found.size(); ++i) {
    if (const auto how = difference(found[i], expected.at(i), tolerance)) return {{part.graph().outputs[i].name, *how}};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Culprit> bisect(const Document& document, std::span<const Side> sides, const Inputs& inputs,
                              const Tolerance& tolerance) {
  const Graph& graph = document.graph();
  const Excerpts excerpts(document);
  std::optional<Culprit> culprit;
  for (size_t good = 0, bad = graph.nodes.size() + 1; bad - good > 1;) {
    const size_t count = (good + bad) / 2;
    const Names outputs = crossing(graph, count);
    const Document part =
        excerpts.make({graph.nodes.begin(), graph.nodes.begin() + static_cast<int64_t>(count)}, outputs, inputs);
    const auto found = outputs.empty() ? std::nullopt : first_difference(part, sides, inputs, tolerance);
    (found ? bad : good) = count;
    if (!found) continue;
    culprit = {.node = origin_of(graph.nodes[count - 1], nullptr),
               .tensor = found->first,
               .detail = found->second,
               .side = 1,
               .levels = {{&graph, count - 1, inputs}}};
  }
  if (!culprit) return culprit;
  Culprit::Level& level = culprit->levels[0];
  Names tensors;
  const std::vector<Node> nodes = ancestry(graph, level.node);
  for (const Node& node : nodes) std::ranges::copy(outputs_of(node), std::back_inserter(tensors));
  const Document all = excerpts.make(nodes, tensors, inputs);
  const Outputs values = sides[1](all)(inputs_for(all, inputs));
  for (size_t i = 0; i < tensors.size(); ++i) level.values[tensors[i]] = values.at(i);
  return culprit;
}

std::optional<Document> reduce(const Document& document, const Culprit& culprit, std::span<const Side> sides,
                               const Tolerance& tolerance) {
  const Excerpts excerpts(document);
  const auto shows_fault = [&](const Document& part, const Inputs& values) {
    if (culprit.kind == Culprit::Kind::Diverges) return first_difference(part, sides, values, tolerance).has_value();
    return finiteness_of(Datum::list(sides[culprit.side](part)(inputs_for(part, values)))) != Finiteness::Finite;
  };
  for (const Culprit::Level& level : culprit.levels) {
    const std::vector<Node> nodes = ancestry(*level.graph, level.node);
    for (int64_t count = 1; count < 2 * std::ssize(nodes); count *= 2) {
      Document part = excerpts.make({nodes.end() - std::min(count, std::ssize(nodes)), nodes.end()},
                                    outputs_of(nodes.back()), level.values);
      Graph& graph = part.graph();
      // A sequence cannot be a default.
      const auto is_plain = [&](const Port& port) { return level.values.contains(port.name) && !port.is_sequence; };
      if (!std::ranges::all_of(graph.inputs, is_plain) || !shows_fault(part, level.values)) continue;
      for (Port& port : graph.inputs) {
        port.has_default = true;
        graph.initializers.push_back({port.name, level.values.at(port.name).tensor()});
      }
      for (Port& port : graph.outputs) port = port_for(port.name, level.values.at(port.name));
      part.declared_shapes_are_stale = true;
      return part;
    }
  }
  return std::nullopt;
}

}  // namespace ranvier::tools
