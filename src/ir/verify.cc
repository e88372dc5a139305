#include "ir/verify.h"

#include <unordered_set>

#include "base/error.h"
#include "ir/infer.h"

namespace ranvier::ir {
namespace {

using Slots = std::vector<std::unique_ptr<Value>>;

bool contains(const Dims& dims, Dim dim) { return std::find(dims.begin(), dims.end(), dim) != dims.end(); }

// Whether `actual` is `inferred`, with one of the node's symbols for each size that the node decides.
bool follows(const Type& actual, Type inferred, const Dims& symbols) {
  if (inferred.is_tensor() && inferred.shape.size() == actual.shape.size()) {
    for (size_t axis = 0; axis < actual.shape.size(); ++axis) {
      Dim& size = inferred.shape[axis];
      if (size.is_unknown() && contains(symbols, actual.shape[axis])) size = actual.shape[axis];
    }
  }
  return actual == inferred;
}

class Verifier {
 public:
  // A loop's body has one symbol that is no size.
  void verify_graph(const Graph& graph, size_t free_symbols) {
    set(graph.symbols);
    set(graph.parameters, nullptr);
    require_sizes_of(graph.parameters, graph.symbols, free_symbols);
    if (!graph.failure.empty() && !graph.results.empty()) fail("a region that fails has results");
    for (const auto& node : graph.nodes) {
      try {
        verify_node(*node);
      } catch (const Error& error) {
        const std::string origin = describe(node->origin.get());
        fail("{}{}: {}", name_of(node->op.kind()), origin.empty() ? "" : " from " + origin, error.what());
      }
    }
    use(graph.results);

    unset(graph.parameters, graph.symbols);
    for (const auto& node : graph.nodes) unset(node->outputs, node->symbols);
  }

 private:
  void verify_node(const Node& node) {
    use(node.inputs);
    for (const Dim dim : node.op.dims()) use(dim);
    for (const auto& region : node.regions) verify_graph(*region, node.op.is<Loop>() ? 1 : 0);

    const std::vector<Type> types = infer(node).types;
    if (types.size() != node.outputs.size())
      fail("it has {} outputs, and should have {}", node.outputs.size(), types.size());
    for (size_t i = 0; i < types.size(); ++i) {
      const Type& actual = node.output(i)->type;
      if (!follows(actual, types[i], node.symbols)) {
        fail("output {} is {}, but its type rule gives {}", i, to_string(actual), to_string(types[i]));
      }
    }
    set(node.symbols);
    set(node.outputs, &node);
    if (!node.op.is<ReadSizes>()) return require_sizes_of(node.outputs, node.symbols, 0);
    if (product(node.inputs[0]->shape()) != static_cast<int64_t>(node.symbols.size())) {
      fail("it sets {} symbols from {}", node.symbols.size(), to_string(node.inputs[0]->type));
    }
  }

  static void require_sizes_of(const Slots& values, const Dims& symbols, size_t first) {
    for (size_t i = first; i < symbols.size(); ++i) {
      const auto has_it = [&](const auto& value) {
        return value->type.is_tensor() && contains(value->shape(), symbols[i]);
      };
      if (std::none_of(values.begin(), values.end(), has_it)) {
        fail("the symbol {} is the size of nothing that is set with it", ranvier::to_string(symbols[i]));
      }
    }
  }

  void use(const Values& values) const {
    // One that is out of scope may have been freed, so the message says nothing of it.
    for (size_t i = 0; i < values.size(); ++i) {
      if (!values_.contains(values[i])) fail("operand {} is used where it is not set", i);
    }
  }

  void use(Dim dim) const {
    if (dim.is_unknown()) fail("a size is left unknown");
    if (dim.is_constant()) return;
    for_each_symbol(dim, [&](Dim symbol) {
      if (!symbols_.contains(symbol)) fail("the symbol {} is used where it is not set", ranvier::to_string(symbol));
    });
  }

  void set(const Dims& symbols) {
    for (const Dim symbol : symbols) {
      if (!symbol.is_symbol() || symbol.is_unknown()) fail("{} is set, but is no symbol", ranvier::to_string(symbol));
      if (!ever_set_.insert(symbol).second) fail("the symbol {} is set twice", ranvier::to_string(symbol));
      symbols_.insert(symbol);
    }
  }

  void set(const Slots& values, const Node* maker) {
    for (const auto& value : values) {
      if (value->node != maker) fail("a value does not point to the node that makes it");
      for (const Dim size : value->shape()) {
        if (value->type.is_tensor()) {
          use(size);
        } else if (!size.is_constant() && !size.is_unknown()) {
          fail("the type {} has a size that is not constant", to_string(value->type));
        }
      }
      values_.insert(value.get());
    }
  }

  void unset(const Slots& values, const Dims& symbols) {
    for (const auto& value : values) values_.erase(value.get());
    for (const Dim symbol : symbols) symbols_.erase(symbol);
  }

  std::unordered_set<const Value*> values_;  // in scope, as are the symbols
  std::unordered_set<Dim, DimHash> symbols_;
  std::unordered_set<Dim, DimHash> ever_set_;
};

}  // namespace

void verify(const Module& module) {
  try {
    Verifier().verify_graph(*module.graph, 0);
  } catch (const Error& error) {
    fail("the IR is invalid: {}", error.what());
  }
}

}  // namespace ranvier::ir
