#include "builder/dead_code.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace ranvier {
namespace {

using namespace ir;

template <class Pointers>
size_t position_of(const Pointers& values, const Value* value) {
  return std::ranges::find_if(values, [&](const auto& each) { return each.get() == value; }) - values.begin();
}

template <class T>
void erase_at(std::vector<T>& items, size_t position) {
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(position));
}

// Keeps those of `symbols`, from `first` on, that are still a size of one of `values`.
void keep_sizes_of(const std::vector<std::unique_ptr<Value>>& values, Dims& symbols, int first) {
  const auto is_gone = [&](Dim symbol) {
    return std::ranges::none_of(values, [&](const auto& value) { return std::ranges::count(value->shape(), symbol); });
  };
  symbols.erase(std::remove_if(symbols.begin() + first, symbols.end(), is_gone), symbols.end());
}

class Liveness {
 public:
  explicit Liveness(const Graph& graph) {
    for_each_node(graph, [&](const Node& node) { index(node); });
    need_checks(graph);
    for (const Value* result : graph.results) need(result);
    while (!pending_.empty()) {
      const Value* value = pending_.back();
      pending_.pop_back();
      follow(value);
    }
  }

  void sweep(Graph& graph) const {
    for (const auto& node : graph.nodes) {
      if (node->regions.empty() || !nodes_.contains(node.get())) continue;
      for (size_t i = node->outputs.size(); i-- > 0;) drop_if_dead(*node, i);
      keep_sizes_of(node->outputs, node->symbols, 0);
      if (node->op.is<Loop>()) keep_sizes_of(node->regions[0]->parameters, node->regions[0]->symbols, 1);
      for (const auto& region : node->regions) sweep(*region);
    }
    std::erase_if(graph.nodes, [&](const auto& node) { return !nodes_.contains(node.get()); });
  }

 private:
  void index(const Node& node) {
    if (node.op.is<ReadSizes>()) {
      for (const Dim symbol : node.symbols) readers_[symbol] = &node;
    }
    index_sizes(node.outputs, node.symbols);
    if (!node.op.is<Loop>()) return;
    const Graph& body = *node.regions[0];
    index_sizes(body.parameters, body.symbols);
    for (const auto& parameter : body.parameters) loops_[parameter.get()] = &node;
  }

  void index_sizes(const std::vector<std::unique_ptr<Value>>& values, const Dims& symbols) {
    for (const Dim symbol : symbols) {
      for (const auto& value : values) {
        if (std::ranges::count(value->shape(), symbol) > 0) sized_[symbol] = value.get();
      }
    }
  }

  void need(const Value* value) {
    if (values_.insert(value).second) pending_.push_back(value);
  }

  void need(const Dims& dims) {
    for (const Dim dim : dims) {
      for_each_symbol(dim, [&](Dim symbol) {
        if (const auto found = sized_.find(symbol); found != sized_.end()) need(found->second);
        if (const auto found = readers_.find(symbol); found != readers_.end()) need(*found->second);
      });
    }
  }

  void need(const Node& node) {
    if (!nodes_.insert(&node).second) return;
    need(node.op.dims());
    if (node.regions.empty()) {
      for (const Value* input : node.inputs) need(input);
      for (const auto& output : node.outputs) need(output.get());
      return;
    }
    need(node.inputs[0]);
    if (node.op.is<Loop>()) need(node.regions[0]->results[0]);
    for (const auto& region : node.regions) need_checks(*region);
  }

  void need_checks(const Graph& graph) {
    for (const auto& node : graph.nodes) {
      if (node->op.is<Check>()) need(*node);
    }
  }

  void follow(const Value* value) {
    need(value->shape());
    if (const auto found = loops_.find(value); found != loops_.end()) {
      const Node& loop = *found->second;
      const size_t i = position_of(loop.regions[0]->parameters, value);
      need(loop.inputs[1 + i]);
      need(loop.regions[0]->results[1 + i]);
    }
    if (value->node == nullptr) return;
    const Node& node = *value->node;
    need(node);
    for (const auto& region : node.regions) {
      const size_t i = position_of(node.outputs, value);
      if (i < region->parameters.size()) {
        need(region->parameters[i].get());
      } else if (region->failure.empty()) {
        need(region->results[node.op.is<Loop>() ? 1 + i : i]);
      }
    }
  }

  void drop_if_dead(Node& node, size_t i) const {
    Graph& first = *node.regions[0];
    const bool carried = i < first.parameters.size();
    if (values_.contains(carried ? first.parameters[i].get() : node.output(i))) return;
    erase_at(node.outputs, i);
    for (const auto& region : node.regions) {
      if (region->failure.empty()) erase_at(region->results, node.op.is<Loop>() ? 1 + i : i);
    }
    if (!carried) return;
    erase_at(first.parameters, i);
    erase_at(node.inputs, 1 + i);
  }

  std::unordered_map<Dim, const Value*, DimHash> sized_;  // the value whose size sets a symbol
  std::unordered_map<Dim, const Node*, DimHash> readers_;
  std::unordered_map<const Value*, const Node*> loops_;  // of each parameter
  std::unordered_set<const Value*> values_;
  std::unordered_set<const Node*> nodes_;
  std::vector<const Value*> pending_;
};

}  // namespace

void remove_dead_code(Graph& graph) { Liveness(graph).sweep(graph); }

}  // namespace ranvier
