#include <algorithm>

#include "tools/simplify/rules.h"

namespace ranvier::tools {
namespace {

// A tensor of this size takes about as much of a file as the node that makes it.
constexpr int64_t kTinyBytes = 64;

// Decides by groups of nodes that share tensors, since three slices of one weight are worth folding only together.
class Folder {
 public:
  Folder(Document& document, const Facts& facts, int64_t most_bytes)
      : document_(document), facts_(facts), most_bytes_(most_bytes) {}

  bool run() {
    bool changed = false;
    // With no candidates yet, this takes just the Constant nodes, which the groups must see as stored.
    for_each_graph(document_.graph(), [&](Graph& graph) { changed |= fold(graph); });
    for_each_graph(document_.graph(), [&](const Graph& graph) { survey(graph); });
    weigh_groups();
    std::vector<Graph*> graphs;
    for_each_graph(document_.graph(), [&](Graph& graph) { graphs.push_back(&graph); });
    // The innermost first, since folding a node destroys its subgraphs.
    for (auto graph = graphs.rbegin(); graph != graphs.rend(); ++graph) changed |= fold(**graph);
    if (changed) remove_dead_nodes(document_.graph());
    return changed;
  }

 private:
  struct Constant {
    int64_t bytes = 0;
    bool is_stored = false;  // an initializer
    bool is_needed = false;  // by an output, or by a node that stays
    int uses = 0;
    Constant* group = nullptr;  // null in the one that stands for its group, which then holds its...
    int64_t saving = 0;         // ...bytes that folding would save

    Constant& leader() { return group ? *(group = &group->leader()) : *this; }
  };

  bool is_constant(const std::string& name) const { return facts_.tensor(name) && facts_.tensor(name)->is_constant; }

  bool is_candidate(const Node& node, const Graph& graph) const {
    if (node.outputs.empty() || is(node, "Constant")) return false;
    if (is(node, "Identity") && find_port(graph.outputs, node.outputs[0]) && is_stored(input(node, 0))) return false;
    return std::ranges::all_of(node.outputs, [&](const std::string& name) {
      const ir::Value* value = facts_.tensor(name);
      return is_constant(name) && value->dtype() != DType::String && constants_of(value->shape()) &&
             bytes_of(value) <= std::max(most_bytes_, kTinyBytes);
    });
  }

  bool is_stored(const std::string& name) const {
    const auto found = constants_.find(name);
    return found != constants_.end() && found->second.is_stored;
  }

  static int64_t bytes_of(const ir::Value* value) {
    return divide_up(element_count(*constants_of(value->shape())) * bits_of(value->dtype()), 8);
  }

  void survey(const Graph& graph) {
    for (const auto& [name, value] : graph.initializers) {
      Constant& stored = constants_[name];
      stored.bytes = divide_up(value.count() * bits_of(value.dtype), 8);
      stored.is_stored = true;
    }
    const auto follows_quantized = [&](const std::string& name) { return quantized_.contains(name); };
    for (const Node& node : graph.nodes) {
      const bool is_quantized =
          node.op_type == "QuantizeLinear" || node.op_type == "DequantizeLinear" ||
          (!is_any(node, {"Shape", "Size"}) && std::ranges::any_of(node.inputs, follows_quantized));
      if (is_quantized && !node.outputs.empty() && is_constant(node.outputs[0])) {
        quantized_.insert(node.outputs.begin(), node.outputs.end());
      }
      const bool folds = !is_quantized && is_candidate(node, graph);
      if (folds) candidates_.insert(&node);
      for (const std::string& name : node.outputs) {
        if (folds) constants_[name].bytes = bytes_of(facts_.tensor(name));
      }
      for (const std::string& name : node.inputs) note_use(name, !folds);
    }
    for (const Port& port : graph.outputs) note_use(port.name, true);
  }

  void note_use(const std::string& name, bool is_needed) {
    const auto found = constants_.find(name);
    if (found == constants_.end()) return;
    ++found->second.uses;
    found->second.is_needed |= is_needed;
  }

  void weigh_groups() {
    for (const Node* node : candidates_) {
      for (const Names* names : {&node->inputs, &node->outputs}) {
        for (const std::string& name : *names) {
          const auto found = constants_.find(name);
          if (found == constants_.end() || (names == &node->inputs && found->second.bytes <= kTinyBytes)) continue;
          Constant& other = found->second.leader();
          Constant& own = constants_.at(node->outputs[0]).leader();
          if (&other != &own) other.group = &own;
        }
      }
    }
    for (auto& [name, constant] : constants_) {
      if (constant.is_stored && !constant.is_needed) constant.leader().saving += constant.bytes;
      if (!constant.is_stored) constant.leader().saving += kTinyBytes - (constant.is_needed ? constant.bytes : 0);
    }
  }

  // Whether folding this node alone, whatever becomes of its group, makes the file no larger.
  bool pays_alone(const Node& node) const {
    int64_t room = kTinyBytes;
    for (const std::string& name : node.inputs) {
      if (is_stored(name) && constants_.at(name).uses == 1) room += constants_.at(name).bytes;
    }
    for (const std::string& name : node.outputs) room -= constants_.at(name).bytes;
    return room >= 0;
  }

  // The contents of each output, or nothing where the node is to stay.
  std::vector<Tensor> results_of(const Node& node) {
    if (is(node, "Constant") && node.outputs.size() == 1) {
      if (const Attribute* value = attribute(node, "value"); value && value->tensor) return {*value->tensor};
      const auto contents =
          attribute(node, "sparse_value") ? std::nullopt : facts_.contents(facts_.tensor(node.outputs[0]));
      return contents ? std::vector{*contents} : std::vector<Tensor>();
    }
    if (!candidates_.contains(&node)) return {};
    const bool is_needed =
        std::ranges::any_of(node.outputs, [&](const auto& name) { return constants_.at(name).is_needed; });
    const bool group_pays = constants_.at(node.outputs[0]).leader().saving >= 0;
    const bool is_tiny = constants_.at(node.outputs[0]).bytes <= kTinyBytes && node.outputs.size() == 1;
    if (!is_tiny && !(group_pays ? is_needed : pays_alone(node))) return {};
    std::vector<Tensor> results;
    for (const std::string& name : node.outputs) {
      const std::optional<Tensor> contents = facts_.contents(facts_.tensor(name));
      if (!contents) return {};
      results.push_back(*contents);
    }
    return results;
  }

  bool fold(Graph& graph) {
    std::vector<Node> kept;
    bool changed = false;
    for (Node& node : graph.nodes) {
      const bool is_output_constant =
          is(node, "Constant") && !node.outputs.empty() && find_port(graph.outputs, node.outputs[0]);
      const std::vector<Tensor> results = is_output_constant ? std::vector<Tensor>() : results_of(node);
      if (results.empty()) {
        kept.push_back(std::move(node));
        continue;
      }
      for (size_t i = 0; i < results.size(); ++i) {
        changed = true;
        const std::string& name = node.outputs[i];
        if (find_port(graph.outputs, name) == nullptr || document_.opset() < 9) {
          graph.initializers.push_back({name, results[i]});
        } else {
          // Not every engine takes an initializer for an output. From opset 9 a Constant may have any type.
          const auto value = std::make_shared<const Tensor>(results[i]);
          kept.push_back(
              make_node("Constant", {}, name, {{.name = "value", .kind = Attribute::Kind::Tensor, .tensor = value}}));
        }
      }
    }
    graph.nodes = std::move(kept);
    return changed;
  }

  Document& document_;
  const Facts& facts_;
  int64_t most_bytes_;
  std::unordered_map<std::string, Constant> constants_;
  std::unordered_set<const Node*> candidates_;
  // A quantised model means its weights to pass through DequantizeLinear, so nothing that follows from one is folded.
  std::unordered_set<std::string> quantized_;
};

}  // namespace

bool fold_constants(Document& document, const Facts& facts, int64_t most_bytes) {
  return Folder(document, facts, most_bytes).run();
}

}  // namespace ranvier::tools
