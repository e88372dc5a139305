// A model as its file describes it, in plain structures: nothing outside read/ sees protobuf.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "onnx/import.h"

namespace ranvier::onnx {
namespace source {

using Names = std::vector<std::string>;

struct Graph;

struct Attribute {
  enum class Kind : uint8_t { Other, Float, Int, String, Tensor, Graph, Type, Floats, Ints, Strings };

  std::string name;
  Kind kind = Kind::Other;
  std::string reference;  // inside a function: the caller's attribute that this one stands for
  // A single number or string is held as a list of one.
  Ints ints;
  std::vector<float> floats;
  std::vector<std::string> strings;
  std::shared_ptr<const Tensor> tensor;
  std::shared_ptr<Graph> graph;
};

struct Node {
  std::string name;    // its first output's, where the file gives none
  std::string domain;  // empty for the standard one
  std::string op_type;
  std::string overload;
  Names inputs;  // an empty name is one left out
  Names outputs;
  Names captures;  // what its subgraphs read from outside
  std::vector<Attribute> attributes;
  bool is_miswired = false;  // an input is not defined, an output is defined twice, or it depends on a cycle
  int id = -1;               // for a tool that changes the graph, to find the node in the file again
};

struct Initializer {
  std::string name;
  Tensor value;  // with no element type where it is faulty, as is an attribute's
};

// Once checked, every name is defined once, and the nodes are in an order in which they can run.
struct Graph {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Initializer> initializers;
  std::vector<Node> nodes;
  bool lacks_an_output = false;
};

// The version of each domain.
using OperatorSets = std::map<std::string, int64_t>;

struct Function {
  Graph body;
  OperatorSets operator_sets;
  std::vector<Attribute> defaults;
};

struct Model {
  Graph graph;
  OperatorSets operator_sets;
  std::map<std::array<std::string, 3>, Function> functions;  // by domain, name and overload
  StringPool strings;

  const Function* function_called_by(const Node& node) const {
    if (functions.empty()) return nullptr;
    const auto found = functions.find({node.domain, node.op_type, node.overload});
    return found == functions.end() ? nullptr : &found->second;
  }
};

inline ir::OriginPtr origin_of(const Node& node, ir::OriginPtr parent) {
  return std::make_shared<const ir::Origin>(ir::Origin{node.name, node.op_type, std::move(parent)});
}

}  // namespace source

// What a model's file kept in other files.
struct ExternalParts {
  std::set<std::filesystem::path> files;
  std::set<std::string> tensors;
};

struct Model::Parts {
  std::string label;
  std::string graph;
  SharedBytes weights;
  source::Model source;
  ExternalParts external;
};

}  // namespace ranvier::onnx
