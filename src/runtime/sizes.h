// Dims at run time. Each has a slot in a table, and setting a symbol recomputes only the slots that depend on it.
#pragma once

#include <unordered_map>
#include <vector>

#include "shape/expr.h"

namespace ranvier::runtime {

class SizeProgram {
 public:
  // The slot of `dim`, which is added if it is new.
  int add(Dim dim);

  // The slot of a Dim that has been added.
  int slot(Dim dim) const { return dim.is_constant() ? constants_.at(dim.constant()) : slots_[dim.expr()->id]; }

  // The table in which every symbol is 0.
  const Ints& initial_table() const { return table_; }

  // Brings `table` up to date after a change to the symbol in slot `symbol`.
  void update(int symbol, int64_t* table) const {
    for (const Instruction& instruction : dependents_[symbol]) table[instruction.result] = instruction.evaluate(table);
  }

 private:
  // A Sum is a * b + c, and any other kind takes as many of the three as it has operands.
  struct Instruction {
    Expr::Kind kind;
    int result;
    int a;
    int b;
    int c;

    int64_t evaluate(const int64_t* table) const {
      const int64_t x = table[a];
      const int64_t y = table[b];
      if (kind == Expr::Kind::Sum) return wrapping_add(wrapping_multiply(x, y), table[c]);
      switch (kind) {
        case Expr::Kind::FloorDiv: return floor_divide(x, y);
        case Expr::Kind::Min: return x < y ? x : y;
        case Expr::Kind::Max: return x < y ? y : x;
        case Expr::Kind::Broadcast: return x == 1 ? y : x;
        case Expr::Kind::Positive: return x > 0 ? 1 : 0;
        case Expr::Kind::Zero: return x == 0 ? 1 : 0;
        case Expr::Kind::Select: return x != 0 ? y : table[c];
        default: return wrapping_multiply(x, y);
      }
    }
  };

  int new_slot(int64_t value);
  int compile(const Expr& expr);
  int emit(const Expr& expr, int a, int b, int c);

  Ints table_;
  std::vector<int> slots_;  // by expression id
  std::unordered_map<int64_t, int> constants_;
  std::vector<std::vector<Instruction>> dependents_;  // by slot, in an order in which they can run
};

}  // namespace ranvier::runtime
