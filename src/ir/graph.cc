#include "ir/graph.h"

#include <unordered_set>

#include "base/error.h"
#include "ir/opaque.h"

namespace ranvier::ir {
namespace {

Value* add_value(std::vector<std::unique_ptr<Value>>& values, Type type, Node* node) {
  return values.emplace_back(std::make_unique<Value>(Value{std::move(type), node})).get();
}

// Adds to `uses` what `region` uses that is not in `seen`, which takes in all that the region makes or uses.
void add_captures(const Graph& region, std::unordered_set<const Value*>& seen, Values& uses) {
  const auto use = [&](const Values& values) {
    for (Value* value : values) {
      if (seen.insert(value).second) uses.push_back(value);
    }
  };
  for (const auto& parameter : region.parameters) seen.insert(parameter.get());
  for (const auto& node : region.nodes) {
    use(node->inputs);
    for (const auto& inner : node->regions) add_captures(*inner, seen, uses);
    for (const auto& output : node->outputs) seen.insert(output.get());
  }
  use(region.results);
}

bool is_true(const Value* value) {
  if (value->dtype() != DType::Bool) return false;
  if (const auto* sizes = made_by<Sizes>(value)) return sizes->values.size() == 1 && proven(sizes->values[0]);
  const auto* constant = made_by<Constant>(value);
  return constant != nullptr && constant->value.count() == 1 && *constant->value.as<uint8_t>() != 0;
}

}  // namespace

std::string describe(const Origin* origin) {
  std::string text;
  for (; origin != nullptr; origin = origin->parent.get()) {
    if (!text.empty()) text += " in ";
    text += origin->name.empty() ? fmt::format("an unnamed node ({})", origin->op_type)
                                 : fmt::format("node '{}' ({})", origin->name, origin->op_type);
  }
  return text;
}

Node::Node(Op operation) : op(std::move(operation)) {}
Node::~Node() = default;

Value* Node::add_output(Type type) { return add_value(outputs, std::move(type), this); }
Value* Graph::add_parameter(Type type) { return add_value(parameters, std::move(type), nullptr); }

const Node* mapped_by(const Value* value, Fn fn) {
  const auto* map = made_by<Map>(value);
  return map != nullptr && map->fn == fn ? value->node : nullptr;
}

void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit) {
  for (const auto& node : graph.nodes) {
    visit(*node);
    for (const auto& region : node->regions) for_each_node(*region, visit);
  }
}

Values uses_of(const Node& node) {
  Values uses = node.inputs;
  if (node.regions.empty()) return uses;
  std::unordered_set<const Value*> seen(uses.begin(), uses.end());
  for (const auto& region : node.regions) add_captures(*region, seen, uses);
  return uses;
}

Dims symbols_set_in(const Graph& graph) {
  Dims symbols = graph.symbols;
  for_each_node(graph, [&](const Node& node) {
    symbols.insert(symbols.end(), node.symbols.begin(), node.symbols.end());
    for (const auto& region : node.regions)
      symbols.insert(symbols.end(), region->symbols.begin(), region->symbols.end());
  });
  return symbols;
}

bool is_counted(const Node& loop) {
  const Values& results = loop.regions[0]->results;
  return is_true(loop.inputs[0]) && !results.empty() && is_true(results[0]);
}

bool is_impure(const Node& node) {
  if (const auto* call = node.op.get_if<Call>()) return !call->callback->is_pure();
  for (const auto& region : node.regions) {
    for (const auto& inner : region->nodes) {
      if (is_impure(*inner)) return true;
    }
  }
  return false;
}

}  // namespace ranvier::ir
