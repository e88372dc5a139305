#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/strings.h"
#include "ir/ops.h"

namespace ranvier::ir {

struct Node;
struct Graph;

// The ONNX node that a core node came from.
struct Origin {
  std::string name;
  std::string op_type;
  std::shared_ptr<const Origin> parent;  // the enclosing Loop, If or function call
};
using OriginPtr = std::shared_ptr<const Origin>;

// "node 'gate' (MatMul) in node 'cell' (Loop)"
std::string describe(const Origin* origin);

struct Value {
  Type type;
  Node* node = nullptr;  // null for a parameter
  std::string name;      // of the ONNX tensor, where there is one
  // It follows from constants alone. Large results are left unfolded, so that weights are never held twice.
  bool is_constant = false;

  DType dtype() const { return type.dtype; }
  const Shape& shape() const { return type.shape; }
  int rank() const { return static_cast<int>(type.shape.size()); }
  Dim dim(int64_t axis) const { return type.shape[axis < 0 ? axis + rank() : axis]; }
};
using Values = std::vector<Value*>;

struct Node {
  explicit Node(Op operation);
  ~Node();

  Op op;
  Values inputs;
  std::vector<std::unique_ptr<Value>> outputs;
  std::vector<std::unique_ptr<Graph>> regions;
  // The symbols that running this node sets. Except for ReadSizes, each is one of the sizes of an output.
  Dims symbols;
  OriginPtr origin;

  Value* output(size_t index = 0) const { return outputs[index].get(); }
  Value* add_output(Type type);
};

// Nodes in an order in which they can run. A region may use the values and symbols of the graphs around it.
struct Graph {
  std::vector<std::unique_ptr<Value>> parameters;
  Dims symbols;  // set on entry; each but a loop's turn is one of the sizes of a parameter
  std::vector<std::unique_ptr<Node>> nodes;
  Values results;
  // Where not empty, this is a branch that is invalid for the shapes at hand: it has no results, and entering it fails.
  std::string failure;

  Value* add_parameter(Type type);
};

struct Module {
  std::shared_ptr<SymbolTable> symbols = std::make_shared<SymbolTable>();
  std::shared_ptr<StringPool> strings = std::make_shared<StringPool>();  // of string constants
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
};

// The attributes of the node that makes `value`, if it is a T.
template <class T>
const T* made_by(const Value* value) {
  return value->node ? value->node->op.get_if<T>() : nullptr;
}

// The node that makes `value`, if it maps `fn`.
const Node* mapped_by(const Value* value, Fn fn);

// Visits each node of `graph` and of its regions, a node before those inside it.
void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit);

// The node's inputs, and the values from outside that its regions use.
Values uses_of(const Node& node);

// Every symbol that `graph` or a node in it sets.
Dims symbols_set_in(const Graph& graph);

// Whether a loop runs exactly `limit` turns: both its conditions are the constant true.
bool is_counted(const Node& loop);

// Whether running the node twice may give two answers, so that it is never folded, merged or moved.
bool is_impure(const Node& node);

}  // namespace ranvier::ir
