#include "passes/rewriter.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace ranvier::passes {

using namespace ir;

Rewriter::Rewriter(Module& module)
    : old_(std::exchange(module.graph, std::make_unique<Graph>())), uses_(*old_), b_(module) {}

void Rewriter::run() {
  for (const auto& parameter : old_->parameters)
    values_[parameter.get()] = b_.parameter(parameter->type, parameter->name);
  b_.finish(copy_graph(*old_));
}

Values Rewriter::copy_graph(const Graph& graph) {
  if (!graph.failure.empty()) throw ShapeError(graph.failure);
  for (const auto& node : graph.nodes) {
    b_.set_origin(node->origin);
    try {
      rewrite(*node);
    } catch (const ShapeError& error) {
      if (!node->regions.empty()) throw;
      fail<ShapeError>("{}: {}", describe(node->origin.get()), error.what());
    }
  }
  return now(graph.results);
}

void Rewriter::rewrite(const Node& node) {
  Value* better = improve(node);
  better ? replace(node.output(), better) : copy(node);
}

void Rewriter::copy(const Node& node) {
  if (const Loop* loop = node.op.get_if<Loop>()) {
    const auto body = [&](Dim turn, const Values& carried) { return copy_turn(node, turn, carried); };
    replace_outputs(node, make_loop(node, now(loop->limit), now(node.inputs[0]), initial_values(node), body));
  } else if (node.op.is<If>()) {
    replace_outputs(node, b_.branch(
                              now(node.inputs[0]), [&] { return copy_graph(*node.regions[0]); },
                              [&] { return copy_graph(*node.regions[1]); }));
  } else if (const ReadSizes* read = node.op.get_if<ReadSizes>()) {
    const Dims sizes = b_.read_sizes(now(node.inputs[0]), {read->low, read->high});
    for (size_t i = 0; i < sizes.size(); ++i) {
      b_.require(both(less_equal(read->low, sizes[i]), less_equal(sizes[i], read->high)),
                 "the size {} is out of range: it must be from {} to {}", {sizes[i], read->low, read->high});
      symbols_[node.symbols[i]] = sizes[i];
    }
  } else {
    const Op op =
        symbols_.empty() || node.op.is<Constant>() ? node.op : node.op.with_dims([&](Dim dim) { return now(dim); });
    replace_outputs(node, b_.add_multiple(op, now(node.inputs)));
  }
}

Values Rewriter::now(std::span<Value* const> values) const {
  Values result;
  result.reserve(values.size());
  for (const Value* value : values) result.push_back(now(value));
  return result;
}

Dim Rewriter::now(Dim dim) const {
  if (dim.is_constant()) return dim;
  return substitute(dim, [&](Dim symbol) {
    const auto found = symbols_.find(symbol);
    return found == symbols_.end() ? symbol : found->second;
  });
}

Dims Rewriter::now(const Dims& dims) const {
  Dims result;
  for (const Dim dim : dims) result.push_back(now(dim));
  return result;
}

// The users of a box or a list were lowered for the type that it had, so it keeps that type.
Value* Rewriter::conform(Value* value, const Type& old) {
  if (old.is_tensor() || value->type == old) return value;
  Value* boxed = b_.add(Box{}, {value});
  return old.is_list() ? b_.add(Unbox{old}, {boxed}) : boxed;
}

void Rewriter::take_symbols(const Value& old, const Value& value, const Dims& symbols) {
  for (int axis = 0; axis < old.rank() && old.type.is_tensor(); ++axis) {
    if (std::ranges::count(symbols, old.dim(axis)) > 0) symbols_[old.dim(axis)] = value.dim(axis);
  }
}

void Rewriter::replace(const Value* old, Value* value) {
  value = conform(value, old->type);
  if (value->name.empty()) value->name = old->name;
  if (old->node) take_symbols(*old, *value, old->node->symbols);
  values_[old] = value;
}

void Rewriter::replace_outputs(const Node& node, const Values& values) {
  for (size_t i = 0; i < node.outputs.size(); ++i) replace(node.output(i), values[i]);
}

Values Rewriter::initial_values(const Node& loop) {
  Values initial = now(std::span(loop.inputs).subspan(1));
  for (size_t i = 0; i < initial.size(); ++i) initial[i] = conform(initial[i], loop.regions[0]->parameters[i]->type);
  return initial;
}

Turn Rewriter::copy_turn(const Node& loop, Dim turn, const Values& carried) {
  const Graph& body = *loop.regions[0];
  symbols_[body.symbols[0]] = turn;
  for (size_t i = 0; i < body.parameters.size(); ++i) {
    replace(body.parameters[i].get(), carried[i]);
    take_symbols(*body.parameters[i], *carried[i], body.symbols);
  }
  const Values results = copy_graph(body);
  const auto stacked = results.begin() + 1 + std::ssize(body.parameters);
  return {results[0], {results.begin() + 1, stacked}, {stacked, results.end()}};
}

Values Rewriter::make_loop(const Node& loop, Dim limit, Value* condition, const Values& initial, const Body& body) {
  try {
    return b_.loop(limit, condition, initial, body);
  } catch (const ShapeError& error) {
    // What this pass has learnt shows that no turn can succeed, which is a fault only if there is one.
    const Dim entered = both(less(0, limit), condition ? b_.read_sizes(condition, {0, 1})[0] : 1);
    if (proven(entered)) throw;
    b_.require(negate(entered), error.what());
  }
  Values results = initial;
  for (size_t i = loop.regions[0]->parameters.size(); i < loop.outputs.size(); ++i) {
    Shape shape = loop.output(i)->shape();
    for (Dim& dim : shape) dim = std::ranges::count(loop.symbols, dim) > 0 ? 0 : now(dim);
    shape[0] = 0;
    results.push_back(b_.zeros(loop.output(i)->dtype(), shape));
  }
  return results;
}

}  // namespace ranvier::passes
