// Branches and loops.
#include <algorithm>

#include "tools/simplify/rules.h"

namespace ranvier::tools {
namespace {

template <class T>
void erase_at(std::vector<T>& items, size_t index) {
  if (index < items.size()) items.erase(items.begin() + static_cast<int64_t>(index));
}

bool is_unused(const Rewriter& r, const Node& node, size_t output) {
  return output >= node.outputs.size() || node.outputs[output].empty() || r.uses(node.outputs[output]) == 0;
}

// Null unless `node` is a Loop whose body fits it.
Graph* body_of(const Node& node) {
  Graph* body = is(node, "Loop") ? subgraph(node, "body") : nullptr;
  const bool fits = body != nullptr && node.inputs.size() >= 2 && body->inputs.size() == node.inputs.size() &&
                    body->outputs.size() + 1 >= node.inputs.size();
  return fits ? body : nullptr;
}

// Before opset 11 a loop must carry something.
size_t least_inputs(const Rewriter& r) { return r.opset() < 11 ? 3 : 2; }

void erase_carried(Node& loop, Graph& body, size_t index) {
  erase_at(loop.inputs, 2 + index);
  erase_at(body.inputs, 2 + index);
  erase_at(body.outputs, 1 + index);
  erase_at(loop.outputs, index);
}

// Which of the body's results, after its condition, something outside or a later turn needs.
std::vector<bool> needed_results(const Rewriter& r, const Node& loop, const Graph& body) {
  std::vector<bool> is_needed(body.outputs.size() - 1);
  std::unordered_set<std::string> read{body.outputs[0].name};
  for (bool grew = true; std::exchange(grew, false);) {
    for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
      if (std::ranges::none_of(node->outputs, [&](const std::string& name) { return read.contains(name); })) continue;
      for_each_use(*node, [&](const std::string& name) { read.insert(name); });
    }
    for (size_t i = 0; i < is_needed.size(); ++i) {
      const bool is_read = 2 + i < body.inputs.size() && read.contains(body.inputs[2 + i].name);
      if (is_needed[i] || (!is_read && is_unused(r, loop, i))) continue;
      is_needed[i] = grew = true;
      read.insert(body.outputs[1 + i].name);
    }
  }
  return is_needed;
}

}  // namespace

bool inline_known_branch(Rewriter& r, Node& node) {
  if (!is(node, "If")) return false;
  const std::optional<Dim> condition = r.facts().element(input(node, 0));
  if (!condition || !condition->is_constant()) return false;
  Graph* branch = subgraph(node, *condition == 1 ? "then_branch" : "else_branch");
  if (branch == nullptr || branch->outputs.size() < node.outputs.size()) return false;
  const std::vector<Port> results = branch->outputs;
  r.splice(std::exchange(*branch, {}));
  for (size_t i = 0; i < node.outputs.size(); ++i) r.replace(node, i, results[i].name);
  return true;
}

bool drop_unused_branch_outputs(Rewriter& r, Node& node) {
  if (!is(node, "If")) return false;
  const size_t count = node.outputs.size();
  for (size_t i = count; i-- > 0 && node.outputs.size() > 1;) {
    if (!is_unused(r, node, i)) continue;
    erase_at(node.outputs, i);
    for (const Attribute& each : node.attributes) {
      if (each.graph) erase_at(each.graph->outputs, i);
    }
  }
  return node.outputs.size() < count;
}

bool release_invariants(Rewriter& r, Node& node) {
  Graph* body = body_of(node);
  if (body == nullptr) return false;
  std::vector<Node> copies;
  for (size_t i = node.inputs.size() - 2; i-- > 0 && node.inputs.size() > least_inputs(r);) {
    const Port parameter = body->inputs[2 + i];
    if (parameter.is_optional || r.source_of(body->outputs[1 + i].name) != parameter.name) continue;
    copies.push_back(make_node("Identity", {node.inputs[2 + i]}, parameter.name));
    r.replace(node, i, node.inputs[2 + i]);
    erase_carried(node, *body, i);
  }
  body->nodes.insert(body->nodes.begin(), copies.begin(), copies.end());
  return !copies.empty();
}

bool drop_unused_loop_outputs(Rewriter& r, Node& node) {
  Graph* body = body_of(node);
  if (body == nullptr) return false;
  const std::vector<bool> is_needed = needed_results(r, node, *body);
  const auto is_dead = [&](size_t i) { return !is_needed[i]; };
  // A carried value that must stay would keep others alive.
  size_t carried = 0;
  for (size_t i = 0; i + 2 < node.inputs.size(); ++i) carried += is_dead(i) ? 0 : 1;
  const bool drops_carried = 2 + carried >= least_inputs(r);
  for (size_t i = is_needed.size(); i-- > 0;) {
    if (!is_dead(i)) continue;
    if (i + 2 >= node.inputs.size()) {
      erase_at(body->outputs, 1 + i);
      erase_at(node.outputs, i);
    } else if (drops_carried) {
      erase_carried(node, *body, i);
    }
  }
  return body->outputs.size() <= is_needed.size();
}

}  // namespace ranvier::tools
