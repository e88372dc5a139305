// Sums, products and quotients of Dims, kept in canonical form.
#include <algorithm>
#include <numeric>
#include <utility>

#include "shape/expr.h"

namespace ranvier {
namespace {

using Kind = Expr::Kind;
__extension__ using Wide = __int128;

constexpr Range kAll;

bool is_unbounded(int64_t end) { return end == kAll.low || end == kAll.high; }
int64_t saturate(Wide value) { return static_cast<int64_t>(std::clamp<Wide>(value, kAll.low, kAll.high)); }

Range add_ranges(Range a, Range b) {
  return {a.low == kAll.low || b.low == kAll.low ? kAll.low : saturate(Wide{a.low} + b.low),
          a.high == kAll.high || b.high == kAll.high ? kAll.high : saturate(Wide{a.high} + b.high)};
}

Range multiply_ranges(Range a, Range b) {
  // Doubling keeps an open end open when it is multiplied by -1.
  const auto times = [](int64_t x, int64_t y) {
    const Wide exact = saturate(Wide{x} * y);
    return saturate(is_unbounded(x) || is_unbounded(y) ? 2 * exact : exact);
  };
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

struct Term {
  Dim atom;
  int64_t coefficient;
};

struct Terms {
  std::vector<Term> terms;
  int64_t constant = 0;

  void add(Dim dim, int64_t scale) {
    if (dim.is_constant()) {
      constant = wrapping_add(constant, wrapping_multiply(dim.constant(), scale));
    } else if (is_kind(dim, Kind::Sum)) {
      const Expr& sum = *dim.expr();
      add(sum.constant, scale);
      for (size_t i = 0; i < sum.operands.size(); ++i)
        add(sum.operands[i], wrapping_multiply(sum.coefficients[i], scale));
    } else {
      const auto at =
          std::find_if(terms.begin(), terms.end(), [&](const Term& term) { return !by_id(term.atom, dim); });
      if (at != terms.end() && at->atom == dim) {
        at->coefficient = wrapping_add(at->coefficient, scale);
      } else {
        terms.insert(at, {dim, scale});
      }
    }
  }

  Dim sum() const {
    Dims atoms;
    Ints coefficients;
    Range range{constant, constant};
    for (const Term& term : terms) {
      if (term.coefficient == 0) continue;
      atoms.push_back(term.atom);
      coefficients.push_back(term.coefficient);
      range = add_ranges(range, multiply_ranges(term.atom.range(), {term.coefficient, term.coefficient}));
    }
    if (atoms.empty()) return constant;
    if (constant == 0 && coefficients == Ints{1}) return atoms[0];
    return make_expr(Kind::Sum, std::move(atoms), range, std::move(coefficients), constant);
  }
};

Terms terms_of(Dim dim, int64_t scale = 1) {
  Terms terms;
  terms.add(dim, scale);
  return terms;
}

// std::gcd is undefined for the lowest int64.
int64_t common_factor(int64_t a, int64_t b) { return a == kAll.low || b == kAll.low ? 1 : std::gcd(a, b); }

int64_t common_factor(const Terms& terms, int64_t start) {
  for (const Term& term : terms.terms) start = common_factor(start, term.coefficient);
  return start;
}

// coefficient * the product of factors
struct Factors {
  int64_t coefficient = 1;
  Dims factors;

  void multiply(Dim dim) {
    if (dim.is_constant()) {
      coefficient = wrapping_multiply(coefficient, dim.constant());
    } else if (is_kind(dim, Kind::Product)) {
      factors.insert(factors.end(), dim.expr()->operands.begin(), dim.expr()->operands.end());
    } else if (is_kind(dim, Kind::Sum)) {
      multiply_by_sum(terms_of(dim));
    } else {
      factors.push_back(dim);
    }
  }

  void multiply_by_sum(Terms sum) {
    const int64_t common = common_factor(sum, sum.constant);
    const int64_t content = sum.terms[0].coefficient < 0 && common > 1 ? -common : common;
    for (Term& term : sum.terms) term.coefficient /= content;
    sum.constant /= content;
    multiply(content);
    if (sum.terms.size() == 1 && sum.constant == 0) {
      multiply(sum.terms[0].coefficient);
      multiply(sum.terms[0].atom);
    } else {
      factors.push_back(sum.sum());
    }
  }

  Dim product() {
    if (factors.empty() || coefficient == 0) return coefficient;
    std::sort(factors.begin(), factors.end(), by_id);
    const auto repeats_condition = [](Dim a, Dim b) { return a == b && Range{0, 1}.contains(a.range()); };
    factors.erase(std::unique(factors.begin(), factors.end(), repeats_condition), factors.end());
    Range range{1, 1};
    for (const Dim factor : factors) range = multiply_ranges(range, factor.range());
    return terms_of(factors.size() == 1 ? factors[0] : make_expr(Kind::Product, factors, range), coefficient).sum();
  }
};

Dim divide_by_constant(Dim dividend, int64_t divisor) {
  // Whole multiples of the divisor come out, so that (2n + 3) / 2 is n + 1.
  Terms whole;
  Terms rest;
  const Terms all = terms_of(dividend);
  for (const Term& term : all.terms) {
    const bool divides = term.coefficient % divisor == 0;
    (divides ? whole : rest).add(term.atom, divides ? term.coefficient / divisor : term.coefficient);
  }
  whole.constant = floor_divide(all.constant, divisor);
  rest.constant = wrapping_add(all.constant, wrapping_multiply(whole.constant, -divisor));
  if (rest.terms.empty()) return whole.sum();

  const int64_t common = common_factor(rest, divisor);
  for (Term& term : rest.terms) term.coefficient /= common;
  rest.constant /= common;
  divisor /= common;

  // (n / a + c) / b is (n + c a) / (a b), so a chain of strided layers stays one division.
  if (rest.terms.size() == 1 && rest.terms[0].coefficient == 1 && is_kind(rest.terms[0].atom, Kind::FloorDiv)) {
    const Dims& inner = rest.terms[0].atom.expr()->operands;
    if (inner[1].is_constant() && Range{1, kSizeRange.high}.contains(inner[1].constant()) &&
        divisor <= kSizeRange.high) {
      return whole.sum() + floor_div(inner[0] + inner[1] * rest.constant, inner[1] * divisor);
    }
  }
  const Dim numerator = rest.sum();
  const auto divide_end = [&](int64_t end) { return is_unbounded(end) ? end : floor_divide(end, divisor); };
  const Range range{divide_end(numerator.range().low), divide_end(numerator.range().high)};
  return whole.sum() + make_expr(Kind::FloorDiv, {numerator, divisor}, range);
}

}  // namespace

Dim operator+(Dim a, Dim b) {
  if (a.is_constant() && b.is_constant()) return wrapping_add(a.constant(), b.constant());
  Terms terms = terms_of(a);
  terms.add(b, 1);
  return terms.sum();
}

Dim operator-(Dim a) { return terms_of(a, -1).sum(); }

Dim operator-(Dim a, Dim b) {
  Terms terms = terms_of(a);
  terms.add(b, -1);
  return terms.sum();
}

Dim operator*(Dim a, Dim b) {
  if (a.is_constant()) std::swap(a, b);
  if (b == 1) return a;
  if (b.is_constant()) return terms_of(a, b.constant()).sum();
  Factors factors;
  factors.multiply(a);
  factors.multiply(b);
  return factors.product();
}

Dim floor_div(Dim a, Dim b) {
  if (a.is_constant() && b.is_constant()) return floor_divide(a.constant(), b.constant());
  if (a == 0 || b == 0) return 0;
  if (b.is_constant() && b.constant() > 0) return divide_by_constant(a, b.constant());

  // Common factors cancel, which is what makes view(n, -1) of [n, 8] a plain [n, 8].
  Factors above;
  Factors below;
  above.multiply(a);
  below.multiply(b);
  const size_t cancelled = std::erase_if(below.factors, [&](Dim factor) {
    const auto match = std::find(above.factors.begin(), above.factors.end(), factor);
    if (match == above.factors.end()) return false;
    above.factors.erase(match);
    return true;
  });
  if (cancelled > 0) return floor_div(above.product(), below.product());
  const bool natural = a.range().low >= 0 && b.range().low >= 0;
  return make_expr(Kind::FloorDiv, {a, b}, natural ? Range{0, a.range().high} : kAll);
}

Dim ceil_div(Dim a, Dim b) { return b.range().low > 0 ? floor_div(a - 1, b) + 1 : -floor_div(-a, b); }

Dim floor_mod(Dim a, Dim b) { return b == 0 ? 0 : a - b * floor_div(a, b); }

Dim product(const Dims& dims) {
  Factors factors;
  for (const Dim dim : dims) factors.multiply(dim);
  return factors.product();
}

std::optional<Linear> linear_in(Dim dim, Dim symbol) {
  Terms terms = terms_of(dim);
  int64_t slope = 0;
  for (Term& term : terms.terms) {
    if (term.atom == symbol) {
      slope = std::exchange(term.coefficient, 0);
    } else if (depends_on(term.atom, symbol)) {
      return std::nullopt;
    }
  }
  return Linear{slope, terms.sum()};
}

}  // namespace ranvier
