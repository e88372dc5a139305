#pragma once

#include <functional>

#include "onnx/source.h"

namespace ranvier::onnx {

class Scope;

// Lets a tool see what each tensor is lowered to, outside functions. A module that was observed keeps its dead nodes,
// so that those values stay alive, and must never be run.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void defined(const std::string& name, const ir::Value* value) = 0;
  // Calls `lower`, or else defines the node's outputs itself.
  virtual void lower_node(Scope& scope, const source::Node& node, const std::function<void()>& lower) = 0;
  // Calls `lower`. A loop's body may be lowered several times.
  virtual void lower_subgraph(const source::Graph& graph, const std::function<void()>& lower) = 0;
};

}  // namespace ranvier::onnx
