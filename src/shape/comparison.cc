// Order, equality and choice among Dims.
#include <algorithm>

#include "shape/expr.h"

namespace ranvier {
namespace {

using Kind = Expr::Kind;

constexpr Range kCondition{0, 1};
// Two values within this range can be subtracted.
constexpr Range kSubtractable{-(int64_t{1} << 62) + 1, (int64_t{1} << 62) - 1};

// Far constants and values read whole from an int64 tensor may really lie at the ends, while a product of sizes that
// merely has no proven bound does not.
bool may_be_extreme(Dim dim) {
  if (kSubtractable.contains(dim.range())) return false;
  return dim.is_constant() || std::any_of(dim.expr()->symbols.begin(), dim.expr()->symbols.end(),
                                          [](Dim symbol) { return !kSubtractable.contains(symbol.range()); });
}

// Whether a <= b is proven. `depth` bounds the search through nested minima and maxima.
bool at_most(Dim a, Dim b, int depth = 3) {
  if (a == b || a.range().high <= b.range().low) return true;
  if (depth > 0) {
    const auto below_b = [&](Dim operand) { return at_most(operand, b, depth - 1); };
    const auto above_a = [&](Dim operand) { return at_most(a, operand, depth - 1); };
    if (is_kind(a, Kind::Min) && std::ranges::any_of(a.expr()->operands, below_b)) return true;
    if (is_kind(a, Kind::Max) && std::ranges::all_of(a.expr()->operands, below_b)) return true;
    if (is_kind(b, Kind::Max) && std::ranges::any_of(b.expr()->operands, above_a)) return true;
    if (is_kind(b, Kind::Min) && std::ranges::all_of(b.expr()->operands, above_a)) return true;
  }
  return !may_be_extreme(a) && !may_be_extreme(b) && (b - a).range().low >= 0;
}

Dims in_order(Dim a, Dim b) { return by_id(b, a) ? Dims{b, a} : Dims{a, b}; }

Dim is_zero(Dim value) {
  if (value.is_constant()) return value == 0 ? 1 : 0;
  if (!value.range().contains(0)) return 0;
  if (kCondition.contains(value.range())) return 1 - value;
  if (is_kind(value, Kind::Sum) && value.expr()->coefficients[0] < 0) value = -value;
  return make_expr(Kind::Zero, {value}, kCondition);
}

Dims broadcast_operands(Dim dim) { return is_kind(dim, Kind::Broadcast) ? dim.expr()->operands : Dims{dim}; }

// Whether `capped` is min(limit, size) with a limit above 1, as a slice of a table of positions is. It is then 1 only
// where `size` is, so the two can broadcast only by being equal.
bool is_capped(Dim capped, Dim size) {
  if (!is_kind(capped, Kind::Min)) return false;
  const Dims& operands = capped.expr()->operands;
  return operands[0].is_constant() && operands[0].constant() > 1 && operands[1] == size;
}

}  // namespace

Dim min(Dim a, Dim b) {
  if (at_most(a, b)) return a;
  if (at_most(b, a)) return b;
  return make_expr(Kind::Min, in_order(a, b),
                   {std::min(a.range().low, b.range().low), std::min(a.range().high, b.range().high)});
}

Dim max(Dim a, Dim b) {
  if (at_most(a, b)) return b;
  if (at_most(b, a)) return a;
  return make_expr(Kind::Max, in_order(a, b),
                   {std::max(a.range().low, b.range().low), std::max(a.range().high, b.range().high)});
}

Dim clamp(Dim value, Dim low, Dim high) { return min(max(value, low), high); }

Dim broadcast(Dim a, Dim b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  if (!a.range().contains(1)) return a;
  if (!b.range().contains(1)) return b;
  if (is_capped(a, b)) return b;
  if (is_capped(b, a)) return a;
  Dims operands;
  std::ranges::set_union(broadcast_operands(a), broadcast_operands(b), std::back_inserter(operands), by_id);
  return make_expr(Kind::Broadcast, std::move(operands),
                   {std::min(a.range().low, b.range().low), std::max(a.range().high, b.range().high)});
}

Dim less(Dim a, Dim b) {
  if (at_most(b, a)) return 0;
  if (a.range().high < b.range().low) return 1;
  if (may_be_extreme(a) || may_be_extreme(b)) return negate(equal(max(a, b), a));
  const Dim difference = b - a;
  if (difference.range().low > 0) return 1;
  return kCondition.contains(difference.range()) ? difference : make_expr(Kind::Positive, {difference}, kCondition);
}

Dim less_equal(Dim a, Dim b) {
  return may_be_extreme(a) || may_be_extreme(b) || at_most(a, b) ? negate(less(b, a)) : less(a, b + 1);
}

Dim equal(Dim a, Dim b) {
  if (a == b) return 1;
  if (a.range().high < b.range().low || b.range().high < a.range().low) return 0;
  if (b == 1 && kCondition.contains(a.range())) return a;
  return is_zero(a - b);
}

Dim can_broadcast(Dim a, Dim b) {
  if (a == b || a == 1 || b == 1) return 1;
  // Whatever made the larger broadcast has checked its parts.
  const Dims left = broadcast_operands(a);
  const Dims right = broadcast_operands(b);
  if (!a.is_constant() && !b.is_constant() &&
      (std::ranges::includes(left, right, by_id) || std::ranges::includes(right, left, by_id))) {
    return 1;
  }
  return either(equal(a, b), either(equal(a, 1), equal(b, 1)));
}

Dim negate(Dim condition) { return 1 - condition; }
Dim both(Dim a, Dim b) { return a * b; }
Dim either(Dim a, Dim b) { return max(a, b); }

Dim select(Dim condition, Dim if_true, Dim if_false) {
  if (condition.is_constant()) return condition == 0 ? if_false : if_true;
  if (if_true == if_false) return if_true;
  // A choice between two sizes is not needed where the condition is that they are equal.
  if (condition == equal(if_true, if_false)) return if_false;
  const Range range{std::min(if_true.range().low, if_false.range().low),
                    std::max(if_true.range().high, if_false.range().high)};
  return make_expr(Kind::Select, {condition, if_true, if_false}, range);
}

}  // namespace ranvier
