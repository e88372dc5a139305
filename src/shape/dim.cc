#include "shape/dim.h"

#include <algorithm>
#include <unordered_map>

#include "shape/expr.h"

namespace ranvier {
namespace {

using Kind = Expr::Kind;

Dim rebuild(const Expr& expr, const Dims& operands) {
  switch (expr.kind) {
    case Kind::Sum: {
      Dim sum = expr.constant;
      for (size_t i = 0; i < operands.size(); ++i) sum = sum + operands[i] * expr.coefficients[i];
      return sum;
    }
    case Kind::Broadcast: {
      Dim size = 1;
      for (const Dim operand : operands) size = broadcast(size, operand);
      return size;
    }
    case Kind::Product: return product(operands);
    case Kind::FloorDiv: return floor_div(operands[0], operands[1]);
    case Kind::Min: return min(operands[0], operands[1]);
    case Kind::Max: return max(operands[0], operands[1]);
    case Kind::Positive: return less(0, operands[0]);
    case Kind::Zero: return equal(operands[0], 0);
    case Kind::Select: return select(operands[0], operands[1], operands[2]);
    case Kind::Symbol: break;
  }
  return Dim(expr);
}

class Substitution {
 public:
  explicit Substitution(const std::function<Dim(Dim)>& replacement) : replacement_(replacement) {}

  Dim apply(Dim dim) {
    if (dim.is_constant()) return dim;
    if (dim.is_symbol()) return replacement_(dim);
    if (const auto found = done_.find(dim); found != done_.end()) return found->second;
    Dims operands;
    for (const Dim operand : dim.expr()->operands) operands.push_back(apply(operand));
    return done_[dim] = operands == dim.expr()->operands ? dim : rebuild(*dim.expr(), operands);
  }

 private:
  const std::function<Dim(Dim)>& replacement_;
  std::unordered_map<Dim, Dim, DimHash> done_;
};

}  // namespace

Dim Dim::unknown() {
  static const Expr placeholder{.name = "?", .range = kSizeRange, .id = -1};
  return Dim(placeholder);
}

bool Dim::is_symbol() const { return is_kind(*this, Kind::Symbol) && !is_unknown(); }
Range Dim::range() const { return expr_ ? expr_->range : Range{constant_, constant_}; }
size_t Dim::hash() const { return expr_ ? static_cast<size_t>(expr_->id + 2) * 0x9e3779b97f4a7c15 : constant_; }

Dims to_dims(IntSpan values) { return {values.begin(), values.end()}; }

std::optional<Ints> constants_of(const Dims& dims) {
  Ints values;
  for (const Dim dim : dims) {
    if (!dim.is_constant()) return std::nullopt;
    values.push_back(dim.constant());
  }
  return values;
}

void for_each_symbol(Dim dim, const std::function<void(Dim)>& visit) {
  if (dim.is_constant()) return;
  for (const Dim symbol : dim.expr()->symbols) visit(symbol);
}

bool depends_on(Dim dim, Dim symbol) {
  return !dim.is_constant() && std::ranges::binary_search(dim.expr()->symbols, symbol, by_id);
}

Dim substitute(Dim dim, const std::function<Dim(Dim)>& replacement) { return Substitution(replacement).apply(dim); }

}  // namespace ranvier
