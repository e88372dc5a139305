#include "shape/expr.h"

namespace ranvier {
namespace {

using Kind = Expr::Kind;

// Expressions share their parts, so the text of one can be exponentially long. What lies beyond this is written "...".
constexpr size_t kLongestText = 4000;

void print(Dim dim, std::string& text);

void print_call(const char* opening, const Expr& expr, const char* closing, std::string& text) {
  text += opening;
  for (size_t i = 0; i < expr.operands.size(); ++i) {
    if (i > 0) text += ", ";
    print(expr.operands[i], text);
  }
  text += closing;
}

void print_product(const Expr& product, std::string& text) {
  for (size_t i = 0; i < product.operands.size(); ++i) {
    const bool bracketed = is_kind(product.operands[i], Kind::Sum);
    if (i > 0) text += '*';
    if (bracketed) text += '(';
    print(product.operands[i], text);
    if (bracketed) text += ')';
  }
}

void print_sum(const Expr& sum, std::string& text) {
  const auto magnitude = [](int64_t number) { return std::to_string(number).substr(number < 0 ? 1 : 0); };
  for (size_t i = 0; i < sum.operands.size(); ++i) {
    const int64_t coefficient = sum.coefficients[i];
    text += coefficient < 0 ? (i == 0 ? "-" : " - ") : (i == 0 ? "" : " + ");
    if (coefficient != 1 && coefficient != -1) text += magnitude(coefficient) + "*";
    print(sum.operands[i], text);
  }
  if (sum.constant != 0) text += (sum.constant < 0 ? " - " : " + ") + magnitude(sum.constant);
}

void print(Dim dim, std::string& text) {
  if (dim.is_constant() || text.size() > kLongestText) {
    text += dim.is_constant() ? std::to_string(dim.constant()) : "...";
    return;
  }
  const Expr& expr = *dim.expr();
  switch (expr.kind) {
    case Kind::Symbol: text += expr.name; return;
    case Kind::Sum: return print_sum(expr, text);
    case Kind::Product: return print_product(expr, text);
    case Kind::FloorDiv: return print_call("div(", expr, ")", text);
    case Kind::Min: return print_call("min(", expr, ")", text);
    case Kind::Max: return print_call("max(", expr, ")", text);
    case Kind::Broadcast: return print_call("broadcast(", expr, ")", text);
    case Kind::Positive: return print_call("less(0, ", expr, ")", text);
    case Kind::Zero: return print_call("equal(", expr, ", 0)", text);
    case Kind::Select: return print_call("select(", expr, ")", text);
  }
}

}  // namespace

std::string to_string(Dim dim) {
  std::string text;
  print(dim, text);
  return text;
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const Dim dim : dims) text += (text.empty() ? "" : ", ") + to_string(dim);
  return "[" + text + "]";
}

}  // namespace ranvier
