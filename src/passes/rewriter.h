// A pass builds its graph anew, node by node, and steps in where it knows better. Everything goes through Builder, so
// each pass also folds, simplifies and merges what it uncovers, and takes time in proportion to the graph.
#pragma once

#include <unordered_map>

#include "builder/builder.h"
#include "ir/uses.h"

namespace ranvier::passes {

class Rewriter {
 public:
  explicit Rewriter(ir::Module& module);
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  void run();

 protected:
  using Body = std::function<Turn(Dim turn, const ir::Values& carried)>;

  // A new value to stand for the one output of an old node, or null to keep the node.
  virtual ir::Value* improve(const ir::Node& /*node*/) { return nullptr; }
  // Builds what stands for an old node, and calls `replace` for its outputs.
  virtual void rewrite(const ir::Node& node);
  void copy(const ir::Node& node);

  // What stands for an old value or size in the new graph.
  ir::Value* now(const ir::Value* value) const { return values_.at(value); }
  ir::Values now(std::span<ir::Value* const> values) const;
  Dim now(Dim dim) const;
  Dims now(const Dims& dims) const;
  void replace(const ir::Value* old, ir::Value* value);

  // The parts of `copy` for a loop, for the passes that change one.
  ir::Values initial_values(const ir::Node& loop);
  Turn copy_turn(const ir::Node& loop, Dim turn, const ir::Values& carried);
  ir::Values make_loop(const ir::Node& loop, Dim limit, ir::Value* condition, const ir::Values& initial,
                       const Body& body);
  void replace_outputs(const ir::Node& node, const ir::Values& values);

  // The old node that makes `value`, if it is a T, or maps `fn`, and nothing else uses the value.
  template <class T>
  const ir::Node* private_node(const ir::Value* value) const {
    return ir::made_by<T>(value) && uses_.of(value).size() == 1 ? value->node : nullptr;
  }
  const ir::Node* private_map(const ir::Value* value, ir::Fn fn) const {
    return uses_.of(value).size() == 1 ? ir::mapped_by(value, fn) : nullptr;
  }

 private:
  ir::Values copy_graph(const ir::Graph& graph);
  ir::Value* conform(ir::Value* value, const ir::Type& old);
  void take_symbols(const ir::Value& old, const ir::Value& value, const Dims& symbols);

  std::unique_ptr<ir::Graph> old_;
  std::unordered_map<const ir::Value*, ir::Value*> values_;
  std::unordered_map<Dim, Dim, DimHash> symbols_;

 protected:
  const ir::Uses uses_;  // in the old graph
  Builder b_;
};

template <class SomeRewriter>
void run_rewriter(ir::Module& module) {
  SomeRewriter(module).run();
}

}  // namespace ranvier::passes
