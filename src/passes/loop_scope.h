#pragma once

#include <algorithm>
#include <unordered_set>

#include "ir/graph.h"

namespace ranvier::passes {

// What may change from turn to turn of a loop: at first, everything that its body makes.
class LoopScope {
 public:
  explicit LoopScope(const ir::Node& loop) : loop_(loop) {
    for (const Dim symbol : symbols_set_in(body())) symbols_.insert(symbol);
    for (const auto& parameter : body().parameters) values_.insert(parameter.get());
    for (const auto& node : body().nodes) {
      for (const auto& output : node->outputs) values_.insert(output.get());
    }
  }

  const ir::Node& loop() const { return loop_; }
  const ir::Graph& body() const { return *loop_.regions[0]; }
  Dim turn() const { return body().symbols[0]; }
  Dim limit() const { return loop_.op.as<ir::Loop>().limit; }

  // Whether it runs exactly `limit` turns, and that is a real count and not a stand-in for "for ever".
  bool has_count() const { return is_counted(loop_) && limit().range().low < kSizeRange.high; }

  bool is_invariant(const ir::Value* value) const { return !values_.contains(value); }
  bool is_invariant(Dim dim) const {
    bool invariant = true;
    for_each_symbol(dim, [&](Dim symbol) { invariant &= !symbols_.contains(symbol); });
    return invariant;
  }
  template <class Items>
  bool are_invariant(const Items& items) const {
    return std::ranges::all_of(items, [&](const auto& item) { return is_invariant(item); });
  }

  void set_invariant(const ir::Node& node) {
    for (const auto& output : node.outputs) values_.erase(output.get());
    for (const Dim symbol : node.symbols) symbols_.erase(symbol);
  }

 private:
  const ir::Node& loop_;
  std::unordered_set<const ir::Value*> values_;
  std::unordered_set<Dim, DimHash> symbols_;
};

}  // namespace ranvier::passes
