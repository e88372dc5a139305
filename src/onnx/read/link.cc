#include "onnx/read/link.h"

#include <queue>
#include <set>
#include <unordered_map>

namespace ranvier::onnx {
namespace {

constexpr const char* kReconnect = "if the graph was edited, restore the node that made it, or correct the name";

// The names of one graph.
class Linker {
 public:
  Linker(source::Graph& graph, const Linker* outer, ir::OriginPtr origin, Faults& faults)
      : graph_(graph), outer_(outer), origin_(std::move(origin)), faults_(faults), needs_(graph.nodes.size()) {}

  // Gives the names that the graph reads from outside.
  std::set<std::string> link() {
    define_names();
    for (size_t i = 0; i < graph_.nodes.size(); ++i) link_node(i);
    for (const Port& output : graph_.outputs) {
      if (resolve(output.name)) continue;
      graph_.lacks_an_output = true;
      faults_.add({fmt::format("nothing defines the {}output '{}'", origin_ ? "inner " : "", output.name), kReconnect,
                   origin_});
    }
    sort();
    return std::move(captures_);
  }

 private:
  static constexpr size_t kGiven = SIZE_MAX;  // the maker of an input or an initializer

  void blame(size_t index, std::string cause, std::string remedy) {
    if (index != kGiven) graph_.nodes[index].is_miswired = true;
    faults_.add(
        {std::move(cause), std::move(remedy), index == kGiven ? origin_ : origin_of(graph_.nodes[index], origin_)});
  }

  std::string describe(size_t node) const {
    return node == kGiven ? "an input or initializer" : ir::describe(origin_of(graph_.nodes[node], nullptr).get());
  }

  void define(const std::string& name, size_t maker) {
    const auto [place, is_new] = makers_.try_emplace(name, maker);
    if (is_new) return;
    blame(maker, fmt::format("'{}' is defined twice, the first time by {}", name, describe(place->second)),
          "give each value a name of its own");
  }

  void define_names() {
    for (const auto& initializer : graph_.initializers) define(initializer.name, kGiven);
    for (const Port& input : graph_.inputs) {
      if (!input.has_default) define(input.name, kGiven);
    }
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      for (const std::string& name : graph_.nodes[i].outputs) {
        if (!name.empty()) define(name, i);
      }
    }
  }

  bool sees(const std::string& name) const { return makers_.contains(name) || (outer_ && outer_->sees(name)); }

  bool resolve(const std::string& name) {
    if (!sees(name)) return false;
    if (!makers_.contains(name)) captures_.insert(name);
    return true;
  }

  void link_node(size_t index) {
    source::Node& node = graph_.nodes[index];
    std::set<std::string> captured;
    for (const source::Attribute& attribute : node.attributes) {
      if (attribute.graph) captured.merge(Linker(*attribute.graph, this, origin_of(node, origin_), faults_).link());
    }
    node.captures.assign(captured.begin(), captured.end());
    for (const source::Names* names : {&node.inputs, &node.captures}) {
      for (const std::string& name : *names) {
        if (name.empty()) continue;
        if (!resolve(name)) blame(index, fmt::format("nothing defines its input '{}'", name), kReconnect);
        const auto maker = makers_.find(name);
        if (maker != makers_.end() && maker->second != kGiven) needs_[index].push_back(maker->second);
      }
    }
  }

  // Keeps the file's order as far as it can.
  void sort() {
    const size_t count = graph_.nodes.size();
    std::vector<size_t> waiting(count);
    std::vector<std::vector<size_t>> users(count);
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t i = 0; i < count; ++i) {
      waiting[i] = needs_[i].size();
      for (const size_t need : needs_[i]) users[need].push_back(i);
      if (waiting[i] == 0) ready.push(i);
    }
    std::vector<size_t> order;
    while (!ready.empty()) {
      order.push_back(ready.top());
      ready.pop();
      for (const size_t user : users[order.back()]) {
        if (--waiting[user] == 0) ready.push(user);
      }
    }
    if (order.size() < count) report_cycle(waiting);
    for (size_t i = 0; i < count; ++i) {
      if (waiting[i] == 0) continue;
      graph_.nodes[i].is_miswired = true;
      order.push_back(i);
    }
    std::vector<source::Node> sorted;
    sorted.reserve(count);
    for (const size_t index : order) sorted.push_back(std::move(graph_.nodes[index]));
    graph_.nodes = std::move(sorted);
  }

  // Each node that is still waiting needs another that is, so following them comes round.
  void report_cycle(const std::vector<size_t>& waiting) {
    const auto next = [&](size_t node) {
      return *std::find_if(needs_[node].begin(), needs_[node].end(), [&](size_t need) { return waiting[need] > 0; });
    };
    size_t node = std::find_if(waiting.begin(), waiting.end(), [](size_t n) { return n > 0; }) - waiting.begin();
    for (std::vector<bool> seen(waiting.size()); !seen[node]; node = next(node)) seen[node] = true;
    blame(node,
          fmt::format("the graph has a cycle: it needs the result of {}, which depends on it", describe(next(node))),
          "write a recurrence as a Loop or a Scan");
  }

  source::Graph& graph_;
  const Linker* outer_;
  ir::OriginPtr origin_;
  Faults& faults_;
  std::unordered_map<std::string, size_t> makers_;
  std::vector<std::vector<size_t>> needs_;  // of each node, the nodes whose results it reads
  std::set<std::string> captures_;
};

}  // namespace

void link(source::Model& model, Faults& faults) {
  Linker(model.graph, nullptr, nullptr, faults).link();
  for (auto& [key, function] : model.functions) {
    const auto origin = std::make_shared<const ir::Origin>(ir::Origin{key[1], "function"});
    Linker(function.body, nullptr, origin, faults).link();
    for (const source::Attribute& attribute : function.defaults) {
      if (attribute.graph) Linker(*attribute.graph, nullptr, origin, faults).link();
    }
  }
}

}  // namespace ranvier::onnx
