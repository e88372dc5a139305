// What a Dim that is not a constant points to. Only code that takes expressions apart needs this.
#pragma once

#include <string>
#include <vector>

#include "shape/dim.h"

namespace ranvier {

struct Expr {
  enum class Kind : uint8_t {
    Symbol,
    Sum,        // constant + the sum of coefficients[i] * operands[i]; no operand is a sum or a constant
    Product,    // of two or more operands, none a product or a constant. It is never multiplied out
    FloorDiv,   // operands[0] / operands[1]
    Min,        // of two operands
    Max,        // of two operands
    Broadcast,  // of two or more operands
    Positive,   // operands[0] > 0
    Zero,       // operands[0] == 0
    Select,     // operands[0] ? operands[1] : operands[2]
  };

  Kind kind = Kind::Symbol;
  Dims operands;  // in order of `id` wherever their order does not matter
  Ints coefficients;
  int64_t constant = 0;
  std::string name;  // of a symbol
  Range range;

  SymbolTable* table = nullptr;
  int id = 0;    // dense within the table, and above the id of every operand
  Dims symbols;  // those that it depends on, in order of `id`
};

inline bool is_kind(Dim dim, Expr::Kind kind) { return !dim.is_constant() && dim.expr()->kind == kind; }
inline bool by_id(Dim a, Dim b) { return (a.expr() ? a.expr()->id : -1) < (b.expr() ? b.expr()->id : -1); }

// The interned expression, or the constant where its range holds a single value. An operand must be an expression.
Dim make_expr(Expr::Kind kind, Dims operands, Range range, Ints coefficients = {}, int64_t constant = 0);

// `dim` as slope * symbol + offset, where the offset does not depend on the symbol.
struct Linear {
  int64_t slope = 0;
  Dim offset;
};
std::optional<Linear> linear_in(Dim dim, Dim symbol);

// Expressions are evaluated as int64 tensors are: they wrap, and never trap.
inline int64_t wrapping_add(int64_t a, int64_t b) { return static_cast<int64_t>(uint64_t(a) + uint64_t(b)); }
inline int64_t wrapping_multiply(int64_t a, int64_t b) { return static_cast<int64_t>(uint64_t(a) * uint64_t(b)); }
inline int64_t floor_divide(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return wrapping_multiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

}  // namespace ranvier
