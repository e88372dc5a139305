#include "tools/model/rewriter.h"

#include <algorithm>

#include "base/numeric.h"

namespace ranvier::tools {
namespace {

// An Identity that only gives a tensor the name of an output is not needed, where its maker can use that name.
bool drop_output_copies(Graph& graph) {
  std::unordered_set<std::string_view> made;
  std::unordered_map<std::string, std::string> renamed;
  for (const Node& node : graph.nodes) {
    if (is(node, "Identity") && node.outputs.size() == 1 && made.contains(input(node, 0)) &&
        find_port(graph.outputs, node.outputs[0]) && !find_port(graph.outputs, node.inputs[0])) {
      renamed.emplace(node.inputs[0], node.outputs[0]);
    }
    made.insert(node.outputs.begin(), node.outputs.end());
  }
  if (renamed.empty()) return false;
  for_each_mention(graph, [&](std::string& name) {
    if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
  });
  std::erase_if(graph.nodes, [](const Node& node) { return is(node, "Identity") && node.inputs == node.outputs; });
  return true;
}

}  // namespace

Rewriter::Rewriter(Document& document, const Facts& facts, std::vector<Remark>* changes)
    : document_(document), facts_(facts), changes_(changes) {}

bool Rewriter::run(std::span<const Rule> rules, const std::function<void(const Graph&)>& on_entering) {
  rules_ = rules;
  on_entering_ = on_entering;
  entries_.clear();
  constants_.clear();
  changed_ = false;
  for_each_graph(document_.graph(), [&](const Graph& graph) {
    for (const Node& node : graph.nodes) count_uses(node.inputs, 1);
    for (const Port& port : graph.outputs) {
      Entry& output = entries_[port.name];
      ++output.uses;
      output.is_output = true;
    }
  });
  visit(document_.graph(), nullptr);
  if (changed_) remove_dead_nodes(document_.graph());
  for_each_graph(document_.graph(), [&](Graph& graph) { changed_ |= drop_output_copies(graph); });
  return changed_;
}

void Rewriter::visit(Graph& graph, ir::OriginPtr origin) {
  Level& level = levels_.emplace_back(Level{&graph, std::move(origin)});
  for (const auto& [name, value] : graph.initializers) enrol(name, value);
  for (const Port& port : graph.inputs) {
    entries_[port.name].home = &graph;
    entries_[port.name].constant = nullptr;
  }
  if (on_entering_) on_entering_(graph);
  for (Node& node : std::vector<Node>(std::move(graph.nodes))) visit(node);

  graph.nodes.assign(std::make_move_iterator(level.done.begin()), std::make_move_iterator(level.done.end()));
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) entries_[name].maker = &node;
  }
  entries_[""] = {};
  levels_.pop_back();
}

void Rewriter::visit(Node& node) {
  for (std::string& name : node.inputs) {
    if (const std::string& other = entry(name).replacement; !other.empty()) name = other;
  }
  for (const Attribute& each : node.attributes) {
    if (each.graph) visit(*each.graph, origin_of(node, levels_.back().origin));
  }
  Level& level = levels_.back();
  level.present = &node;
  present_op_type_ = node.op_type;
  const Names inputs = node.inputs;
  if (std::ranges::any_of(rules_, [&](const Rule& rule) { return rule(*this, node); })) {
    changed_ = true;
    count_uses(inputs, -1);
    count_uses(node.inputs, 1);
  }
  append(std::move(node));
  for (Node& follower : std::exchange(level.after, {})) add(std::move(follower));
}

void Rewriter::enrol(const std::string& name, const Tensor& value) {
  Entry& added = entries_[name];
  added.home = levels_.back().graph;
  added.constant = &constants_.emplace_back(value);
}

void Rewriter::append(Node node) {
  const Node& added = levels_.back().done.emplace_back(std::move(node));
  for (const std::string& name : added.outputs) {
    if (name.empty()) continue;
    Entry& output = entries_[name];
    output.home = levels_.back().graph;
    output.maker = &added;
  }
}

void Rewriter::count_uses(const Names& names, int change) {
  for (const std::string& name : names) entries_[name].uses += change;
}

const Rewriter::Entry& Rewriter::entry(const std::string& name) const {
  static const Entry none;
  const auto found = entries_.find(name);
  return found == entries_.end() ? none : found->second;
}

const Node* Rewriter::maker(const std::string& name, std::string_view op_type) const {
  const Node* node = maker(name);
  return node != nullptr && is(*node, op_type) ? node : nullptr;
}

const Node* Rewriter::sole_maker(const std::string& name) const {
  return uses(name) == 1 && is_local(name) ? maker(name) : nullptr;
}

bool Rewriter::is_visible(const std::string& name) const {
  return std::ranges::find(levels_, entry(name).home, &Level::graph) != levels_.end();
}

const std::string& Rewriter::source_of(const std::string& name) const {
  const std::string* source = &name;
  while (const Node* copy = maker(*source, "Identity")) source = &input(*copy, 0);
  return *source;
}

std::string Rewriter::add(std::string op_type, Names inputs, std::vector<Attribute> attributes) {
  std::string name = document_.fresh(op_type);
  add(make_node(std::move(op_type), std::move(inputs), name, std::move(attributes)));
  return name;
}

void Rewriter::add(Node node) {
  count_uses(node.inputs, 1);
  append(std::move(node));
}

std::string Rewriter::add(Tensor constant) {
  std::string name = document_.fresh("const");
  enrol(name, constant);
  levels_.back().graph->initializers.push_back({name, std::move(constant)});
  return name;
}

void Rewriter::splice(Graph graph) {
  for (auto& initializer : graph.initializers) {
    enrol(initializer.name, initializer.value);
    levels_.back().graph->initializers.push_back(std::move(initializer));
  }
  for (Node& node : graph.nodes) add(std::move(node));
}

void Rewriter::replace(Node& node, size_t output, const std::string& other) {
  if (output >= node.outputs.size() || node.outputs[output].empty()) return;
  const std::string name = node.outputs[output];
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): `other` may lie in what is changed below
  const std::string source = other;
  entries_[source].uses += uses(name);
  entries_[name].replacement = source;
  if (!is_output(name) || (is(node, "Identity") && input(node, 0) == source)) return;
  node.outputs[output] = document_.fresh(name);
  levels_.back().after.push_back(make_node("Identity", {source}, name));
}

void Rewriter::report(std::string change) {
  if (changes_ == nullptr) return;
  const Level& level = levels_.back();
  const ir::Origin origin{level.present->name, present_op_type_, level.origin};
  changes_->push_back({.cause = std::move(change), .node = std::make_shared<const ir::Origin>(origin)});
}

void Rewriter::report(std::string subject, std::string change) {
  if (changes_ != nullptr) changes_->push_back({.cause = std::move(change), .subject = std::move(subject)});
}

std::string Rewriter::number(DType dtype, double value) {
  Tensor scalar = Tensor::allocate(dtype, {});
  set_element(scalar, 0, value);
  return add(std::move(scalar));
}

std::string Rewriter::cast(const std::string& x, DType to) {
  if (const ir::Value* known = facts_.tensor(x); known != nullptr && known->dtype() == to) return x;
  return add("Cast", {x}, {integer_attribute("to", static_cast<int64_t>(to))});
}

std::string Rewriter::with_axis(std::string op_type, const std::string& x, int64_t axis) {
  if (opset() < 13) return add(std::move(op_type), {x}, {integers_attribute("axes", {axis})});
  return add(std::move(op_type), {x, indices({axis})});
}

Graph fresh_copy(Document& document, const Graph& graph) {
  Graph copy = clone(graph);
  std::unordered_map<std::string, std::string> renamed;
  for_each_graph(copy, [&](const Graph& each) {
    for_each_definition(each, [&](const std::string& name) { renamed[name] = document.fresh(name); });
  });
  for_each_mention(copy, [&](std::string& name) {
    if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
  });
  return copy;
}

}  // namespace ranvier::tools
