#include <algorithm>

#include "tools/simplify/rules.h"

namespace ranvier::tools {
namespace {

bool are_equal(const Attribute& a, const Attribute& b) {
  return a.name == b.name && a.kind == b.kind && a.kind != Attribute::Kind::Other && a.kind != Attribute::Kind::Type &&
         a.ints == b.ints && a.floats == b.floats && a.strings == b.strings && a.tensor == b.tensor && !a.graph;
}

class Merger {
 public:
  explicit Merger(Rewriter& rewriter) : r_(rewriter) {}

  void enter(const Graph& graph) {
    for (const Port& port : graph.inputs) remember(port.name);
    for (const auto& initializer : graph.initializers) remember(initializer.name);
  }

  bool merge(Node& node) {
    bool changed = false;
    for (std::string& name : node.inputs) {
      const std::string* earlier = r_.constant(name) && r_.is_local(name) ? equal_to(name) : nullptr;
      if (earlier == nullptr) continue;
      name = *earlier;
      changed = true;
    }
    const Node* twin = twin_of(node);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string name = node.outputs[i];
      const std::string* earlier = equal_to(name);
      if (earlier == nullptr && twin != nullptr) earlier = &twin->outputs[i];
      if (earlier == nullptr && is(node, "Identity")) earlier = &input(node, 0);
      // An output keeps its name, by an Identity if need be, which is no gain over a Constant or part of another node.
      const bool is_output = r_.is_output(name);
      const bool stays = is_output && (node.outputs.size() > 1 || is(node, "Constant") || r_.opset() == 0);
      if (earlier == nullptr || earlier->empty() || stays) {
        remember(name);
      } else if (r_.uses(name) > 0) {
        changed |= !is_output || !is(node, "Identity") || input(node, 0) != *earlier || r_.uses(name) > 1;
        r_.replace(node, i, *earlier);
      }
    }
    return changed;
  }

 private:
  // A constant is not fetched from an outer graph, since other programs' shape inference does not look there.
  const std::string* equal_to(const std::string& name) const {
    const ir::Value* value = r_.facts().tensor(name);
    const auto found = names_.find(value);
    if (found == names_.end() || found->second == name) return nullptr;
    return (value->is_constant ? r_.is_local(found->second) : r_.is_visible(found->second)) ? &found->second : nullptr;
  }

  void remember(const std::string& name) {
    const ir::Value* value = r_.facts().tensor(name);
    if (value != nullptr && equal_to(name) == nullptr) names_[value] = name;
  }

  // For nodes of which the importer knows nothing: an earlier one that is written the same.
  const Node* twin_of(const Node& node) {
    if (node.inputs.empty() || node.outputs.empty() || r_.facts().tensor(node.outputs[0]) || !node.domain.empty() ||
        r_.facts().unknown_operators().contains(node.op_type) || node.op_type.starts_with("Random") ||
        is_any(node, {"Bernoulli", "Multinomial", "Dropout"})) {
      return nullptr;
    }
    Names& readers = readers_[node.inputs[0]];
    for (const std::string& name : readers) {
      const Node* other = r_.is_visible(name) ? r_.maker(name, node.op_type) : nullptr;
      if (other != nullptr && other->inputs == node.inputs && other->outputs.size() == node.outputs.size() &&
          std::ranges::equal(other->attributes, node.attributes, are_equal)) {
        return other;
      }
    }
    readers.push_back(node.outputs[0]);
    return nullptr;
  }

  Rewriter& r_;
  std::unordered_map<const ir::Value*, std::string> names_;
  std::unordered_map<std::string, Names> readers_;  // the first outputs of the nodes that have this first input
};

}  // namespace

bool merge_equal_tensors(Rewriter& rewriter) {
  Merger merger(rewriter);
  const Rewriter::Rule rule = [&](Rewriter&, Node& node) { return merger.merge(node); };
  return rewriter.run({&rule, 1}, [&](const Graph& graph) { merger.enter(graph); });
}

}  // namespace ranvier::tools
