#include "plan/fusion.h"

#include <algorithm>
#include <unordered_map>

#include "plan/epilogue.h"

namespace ranvier::plan {
namespace {

using namespace ir;

// Few shapes are in play at one time; the bound keeps the search for a group short whatever the graph.
constexpr size_t kOpenFormulas = 8;

bool is_numeric(const Value* value) {
  return is_float(value->dtype()) || is_integer(value->dtype()) || value->dtype() == DType::Bool;
}

bool fits_formula(const Node& node) {
  return node.op.is<Map>() && is_numeric(node.output()) && std::ranges::all_of(node.inputs, is_numeric);
}

// A broadcast is a view even of a constant, so that the constant stays small.
bool is_computed_ahead(const Node& node) {
  return !node.outputs.empty() && node.output()->is_constant && !node.op.is<Broadcast>();
}

Group group_of(const Node& node) {
  Group group{{&node}, {Task::Kind::Node, &node}, {node.inputs.begin(), node.inputs.end()}, {}};
  for (const auto& output : node.outputs) group.outputs.push_back(output.get());
  return group;
}

Group formula_of(std::vector<const Node*> nodes, const Uses& uses) {
  Group group{std::move(nodes), {Task::Kind::Formula}, {}, {}};
  const auto is_member = [&](const Node* node) { return std::ranges::count(group.nodes, node) > 0; };
  std::vector<const Value*> constants;
  for (const Node* node : group.nodes) {
    for (const Value* input : node->inputs) {
      const bool scalar = made_by<Constant>(input) && product(input->shape()) == 1;
      auto& sources = scalar ? constants : group.inputs;
      if (!is_member(input->node) && std::ranges::count(sources, input) == 0) sources.push_back(input);
    }
  }

  Formula& formula = group.task.formula;
  formula.input_count = static_cast<int>(group.inputs.size());
  std::vector<const Value*> registers = group.inputs;
  for (const Value* constant : constants) {
    registers.push_back(constant);
    formula.constants.push_back(made_by<Constant>(constant)->value);
  }
  for (const Node* node : group.nodes) {
    Formula::Instruction& instruction = formula.instructions.emplace_back(Formula::Instruction{node->op.as<Map>(), {}});
    for (const Value* input : node->inputs) {
      instruction.operands.push_back(static_cast<int>(std::ranges::find(registers, input) - registers.begin()));
    }
    if (!std::ranges::all_of(uses.of(node->output()), is_member) || node == group.nodes.back()) {
      formula.outputs.push_back(static_cast<int>(registers.size()));
      group.outputs.push_back(node->output());
    }
    registers.push_back(node->output());
  }
  for (const Value* value : registers) formula.registers.push_back(value->dtype());
  return group;
}

// Element-wise nodes of one shape collect in an open formula until something else needs one of their results.
// An open formula depends only on closed groups, so no cycle can form.
class Scheduler {
 public:
  Scheduler(const Graph& graph, const Uses& uses, const Target& target) : uses_(uses), target_(target) {
    find_checks(graph);
    add_checks_after(nullptr);
    for (const auto& node : graph.nodes) {
      if (node->op.is<Check>() || is_computed_ahead(*node)) continue;
      visit(*node);
      if (!node->symbols.empty()) add_checks_after(node.get());
    }
    while (!open_.empty()) close(0);
  }

  std::vector<Group> take() { return std::move(groups_); }

 private:
  void find_checks(const Graph& graph) {
    std::unordered_map<Dim, size_t, DimHash> set_at;
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = *graph.nodes[i];
      for (const Dim symbol : node.symbols) set_at[symbol] = i + 1;
      if (!node.op.is<Check>()) continue;
      size_t after = 0;
      for_each_symbol(node.op.as<Check>().condition, [&](Dim symbol) { after = std::max(after, set_at[symbol]); });
      checks_[after == 0 ? nullptr : graph.nodes[after - 1].get()].push_back(&node);
    }
  }

  void add_checks_after(const Node* node) {
    for (const Node* check : checks_[node]) groups_.push_back(group_of(*check));
  }

  void visit(const Node& node) {
    if (const auto waiting = ending_at_.find(&node); waiting != ending_at_.end()) {
      add(std::move(waiting->second));
    } else if (absorbed_.contains(&node)) {
      return;
    } else if (fits_formula(node)) {
      join_formula(node);
    } else if (node.op.is<MatMul>() || node.op.is<Conv>() || node.op.is<ConvTranspose>()) {
      add_with_epilogue(node);
    } else {
      if (!node.regions.empty()) {
        while (!open_.empty()) close(0);
      }
      add(group_of(node));
    }
  }

  Group with_epilogue(const Node& node) const {
    Group group = group_of(node);
    const std::vector<Fn> activations = target_.support(node).activations;
    if (!activations.empty()) absorb_epilogue(group, activations, uses_, absorbed_);
    return group;
  }

  // The group of the node that reads this one's result, where that takes it as a prologue.
  Group joined_to_user(Group group) const {
    const Node* user = uses_.only_user(group.outputs[0]);
    if (user == nullptr || user->inputs.empty() || user->inputs[0] != group.outputs[0] ||
        group.task.epilogue.has_addend)
      return group;
    if (!target_.takes_prologue(*user, *group.task.node)) return group;
    Group joined = with_epilogue(*user);
    joined.nodes.insert(joined.nodes.begin(), group.nodes.begin(), group.nodes.end());
    joined.inputs[0] = group.inputs[0];
    joined.task.prologue = {group.task.node, group.task.epilogue};
    return joined;
  }

  // It runs in the place of its last node, by when any addend has been computed.
  void add_with_epilogue(const Node& node) {
    Group group = joined_to_user(with_epilogue(node));
    if (group.nodes.size() == 1) return add(std::move(group));
    absorbed_.insert(group.nodes.begin(), group.nodes.end());
    const Node* last = group.nodes.back();
    ending_at_.emplace(last, std::move(group));
  }

  void join_formula(const Node& node) {
    const Shape& shape = node.output()->shape();
    for (const Value* input : node.inputs) {
      if (input->shape() != shape) close_maker_of(input);
    }
    auto formula = std::ranges::find_if(open_, [&](const auto& nodes) { return nodes[0]->output()->shape() == shape; });
    if (formula == open_.end()) formula = open_.emplace(formula);
    formula->push_back(&node);
    if (formula->size() == Formula::kMostInstructions) close(formula - open_.begin());
    if (open_.size() > kOpenFormulas) close(0);
  }

  void add(Group group) {
    for (const Value* input : group.inputs) close_maker_of(input);
    groups_.push_back(std::move(group));
  }

  void close_maker_of(const Value* value) {
    for (size_t i = 0; i < open_.size(); ++i) {
      if (std::ranges::count(open_[i], value->node) > 0) return close(i);
    }
  }

  void close(size_t index) {
    groups_.push_back(formula_of(std::move(open_[index]), uses_));
    open_.erase(open_.begin() + static_cast<std::ptrdiff_t>(index));
  }

  const Uses& uses_;
  const Target& target_;
  std::unordered_map<const Node*, std::vector<const Node*>> checks_;  // by the node that sets their last symbol
  std::unordered_map<const Node*, Group> ending_at_;
  std::unordered_set<const Node*> absorbed_;
  std::vector<std::vector<const Node*>> open_;
  std::vector<Group> groups_;
};

}  // namespace

std::vector<Group> fuse(const Graph& graph, const Uses& uses, const Target& target) {
  return Scheduler(graph, uses, target).take();
}

}  // namespace ranvier::plan
