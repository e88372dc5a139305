// Reading and changing the nodes of an ONNX graph.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "onnx/faults.h"
#include "onnx/source.h"

namespace ranvier::tools {

using onnx::Port;
using onnx::source::Attribute;
using onnx::source::Graph;
using onnx::source::Names;
using onnx::source::Node;

// What a tool says of a node or a tensor: a fault, a note or a change.
using Remark = onnx::Fault;

// Whether it is this operator, or one of these, of the standard domain.
bool is(const Node& node, std::string_view op_type);
bool is_any(const Node& node, std::initializer_list<std::string_view> op_types);

// Empty where it is left out.
const std::string& input(const Node& node, size_t index);

const Attribute* attribute(const Node& node, std::string_view name);
int64_t integer(const Node& node, std::string_view name, int64_t fallback);
float real(const Node& node, std::string_view name, float fallback);
std::string text(const Node& node, std::string_view name, std::string_view fallback);
Ints integers(const Node& node, std::string_view name);
Graph* subgraph(const Node& node, std::string_view name);

Attribute integer_attribute(std::string name, int64_t value);
Attribute integers_attribute(std::string name, Ints values);
Attribute texts_attribute(std::string name, Names values);
void set(Node& node, Attribute value);
void unset(Node& node, std::string_view name);

Node make_node(std::string op_type, Names inputs, std::string output, std::vector<Attribute> attributes = {});
// Makes `node` another operation with the same name and outputs.
void become(Node& node, std::string op_type, Names inputs, std::vector<Attribute> attributes = {});

// These three enter subgraphs, each after the graph or node that holds it.
void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit);
void for_each_node(const Graph& graph, const std::function<void(const Node&, const ir::OriginPtr&)>& visit);
void for_each_mention(Graph& graph, const std::function<void(std::string& name)>& visit);

// The inputs, initializers and node outputs of this graph alone.
void for_each_definition(const Graph& graph, const std::function<void(const std::string&)>& visit);
// The node's inputs, and every name that is read inside it.
void for_each_use(const Node& node, const std::function<void(const std::string&)>& visit);

// With subgraphs of its own.
Graph clone(const Graph& graph);
int64_t count_nodes(const Graph& graph);

// Removes the nodes and initializers that no output needs. No two tensors may share a name.
void remove_dead_nodes(Graph& graph);

const Port* find_port(const std::vector<Port>& ports, std::string_view name);
// "'a', 'b' and 'c'"
std::string list_names(const std::vector<Port>& ports);

}  // namespace ranvier::tools
