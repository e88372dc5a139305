#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/extents.h"

namespace ranvier {

// Both ends are included. The ends of int64 stand for "no bound".
struct Range {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();

  bool contains(int64_t value) const { return low <= value && value <= high; }
  bool contains(const Range& other) const { return low <= other.low && other.high <= high; }
};

// A size known only at run time fits int32, so the INT32_MAX that exporters write for "to the end" simplifies away.
inline constexpr Range kSizeRange{0, std::numeric_limits<int32_t>::max()};

struct Expr;

// An integer that may be known only at run time: a constant, or an interned expression over symbols.
// Expressions are kept in a canonical form, so `==` is cheap. It proves equality; `!=` proves nothing.
// A condition is a Dim that is 0 or 1.
class Dim {
 public:
  Dim(int64_t constant = 0) : constant_(constant) {}
  explicit Dim(const Expr& expr) : expr_(&expr) {}

  // A placeholder for a size that data decides. It takes part in no arithmetic.
  static Dim unknown();

  bool is_constant() const { return expr_ == nullptr; }
  bool is_symbol() const;
  bool is_unknown() const { return *this == unknown(); }
  int64_t constant() const { return constant_; }
  const Expr* expr() const { return expr_; }
  Range range() const;
  size_t hash() const;

  bool operator==(const Dim& other) const = default;

 private:
  const Expr* expr_ = nullptr;
  int64_t constant_ = 0;
};

using Dims = std::vector<Dim>;
using Shape = Dims;

// Owns symbols and every expression made from them.
class SymbolTable {
 public:
  SymbolTable();
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;
  ~SymbolTable();

  // A new symbol, different from every other. `hint` becomes its name, made into a unique identifier.
  Dim symbol(std::string_view hint, Range range = kSizeRange);

  // For the implementation of Dim: the one stored copy of `expr`.
  const Expr& intern(Expr expr);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator-(Dim a);
Dim operator*(Dim a, Dim b);
Dim floor_div(Dim a, Dim b);  // never traps, but means nothing where b is 0
Dim ceil_div(Dim a, Dim b);
Dim floor_mod(Dim a, Dim b);
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
Dim clamp(Dim value, Dim low, Dim high);  // `high` wins where they cross
Dim broadcast(Dim a, Dim b);              // whichever is not 1; meaningful only where can_broadcast(a, b) holds

Dim less(Dim a, Dim b);
Dim less_equal(Dim a, Dim b);
Dim equal(Dim a, Dim b);
Dim can_broadcast(Dim a, Dim b);
Dim negate(Dim condition);
Dim both(Dim a, Dim b);
Dim either(Dim a, Dim b);
Dim select(Dim condition, Dim if_true, Dim if_false);
inline bool proven(Dim condition) { return condition == 1; }

Dim product(const Dims& dims);
Dims to_dims(IntSpan values);
std::optional<Ints> constants_of(const Dims& dims);

// Calls `visit` for each symbol that `dim` depends on.
void for_each_symbol(Dim dim, const std::function<void(Dim)>& visit);
bool depends_on(Dim dim, Dim symbol);

// Replaces each symbol by what `replacement` gives for it, and simplifies. Constants for all symbols evaluate it.
Dim substitute(Dim dim, const std::function<Dim(Dim symbol)>& replacement);

// Infix with + - *, and the calls div, min, max, broadcast, less, equal and select. Dim::unknown() is "?".
std::string to_string(Dim dim);
std::string to_string(const Dims& dims);

struct DimHash {
  size_t operator()(Dim dim) const { return dim.hash(); }
};

}  // namespace ranvier
