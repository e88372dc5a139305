// Shorthand for the tests that look at what the compiler made of a graph.
#pragma once

#include "passes/pipeline.h"
#include "support/on_cpu.h"

namespace ranvier::test {

inline const Dim kAny = Dim::unknown();

inline ir::Type floats(Shape shape) { return ir::Type::tensor(DType::Float32, std::move(shape)); }
inline ir::Type integers(Shape shape) { return ir::Type::tensor(DType::Int64, std::move(shape)); }
inline Tensor int64_scalar(int64_t value) { return Tensor::of<int64_t>({}, {value}); }
inline ir::Value* number(Builder& b, double value) { return b.scalar(DType::Float32, value); }
inline ir::Value* weights(Builder& b, const Extents& shape, uint64_t seed = 1) {
  return b.constant(Random(seed).floats(shape));
}

inline ir::Module optimized(const BuildFunction& build, const std::vector<ir::Type>& parameters) {
  ir::Module module = build_module(build, parameters);
  passes::optimize(module);
  return module;
}

// The nodes of this kind in a graph and its regions.
template <class T>
std::vector<const ir::Node*> nodes_of(const ir::Graph& graph) {
  std::vector<const ir::Node*> nodes;
  for_each_node(graph, [&](const ir::Node& node) {
    if (node.op.is<T>()) nodes.push_back(&node);
  });
  return nodes;
}

template <class T>
size_t count_of(const ir::Graph& graph) {
  return nodes_of<T>(graph).size();
}

inline size_t count_of(const ir::Graph& graph, ir::Fn fn) {
  size_t count = 0;
  for (const ir::Node* node : nodes_of<ir::Map>(graph)) count += node->op.as<ir::Map>().fn == fn ? 1 : 0;
  return count;
}

inline const ir::Node& first_loop(const ir::Module& module) { return *nodes_of<ir::Loop>(*module.graph).at(0); }
inline const ir::Graph& body_of(const ir::Module& module) { return *first_loop(module).regions[0]; }

}  // namespace ranvier::test
