#include <algorithm>
#include <cctype>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "shape/expr.h"

namespace ranvier {
namespace {

struct ExprHash {
  size_t operator()(const Expr* expr) const {
    size_t hash = static_cast<size_t>(expr->kind) + 31 * static_cast<size_t>(expr->constant);
    for (const Dim operand : expr->operands) hash = hash * 1000003 + operand.hash();
    for (const int64_t coefficient : expr->coefficients) hash = hash * 1000003 + coefficient;
    return hash;
  }
};

struct ExprEqual {
  bool operator()(const Expr* a, const Expr* b) const {
    return a->kind == b->kind && a->constant == b->constant && a->operands == b->operands &&
           a->coefficients == b->coefficients;
  }
};

std::string identifier(std::string_view hint) {
  std::string name;
  for (const unsigned char letter : hint)
    name += letter < 128 && std::isalnum(letter) ? static_cast<char>(letter) : '_';
  return name.empty() || std::isdigit(name[0]) ? "s" + name : name;
}

}  // namespace

struct SymbolTable::State {
  Expr& store(Expr expr, SymbolTable* table) {
    expr.table = table;
    expr.id = static_cast<int>(exprs.size());
    return exprs.emplace_back(std::move(expr));
  }

  std::deque<Expr> exprs;
  std::unordered_set<const Expr*, ExprHash, ExprEqual> interned;
  std::unordered_map<std::string, int> name_uses;
};

SymbolTable::SymbolTable() : state_(std::make_unique<State>()) {}
SymbolTable::~SymbolTable() = default;

Dim SymbolTable::symbol(std::string_view hint, Range range) {
  const std::string stem = identifier(hint);
  std::string name = stem;
  while (state_->name_uses.contains(name)) name = stem + "_" + std::to_string(++state_->name_uses[stem]);
  state_->name_uses[name] = 1;
  Expr& expr = state_->store({.name = std::move(name), .range = range}, this);
  expr.symbols = {Dim(expr)};
  return Dim(expr);
}

const Expr& SymbolTable::intern(Expr expr) {
  if (const auto found = state_->interned.find(&expr); found != state_->interned.end()) return **found;
  for (const Dim operand : expr.operands) for_each_symbol(operand, [&](Dim symbol) { expr.symbols.push_back(symbol); });
  std::sort(expr.symbols.begin(), expr.symbols.end(), by_id);
  expr.symbols.erase(std::unique(expr.symbols.begin(), expr.symbols.end()), expr.symbols.end());
  return **state_->interned.insert(&state_->store(std::move(expr), this)).first;
}

Dim make_expr(Expr::Kind kind, Dims operands, Range range, Ints coefficients, int64_t constant) {
  if (range.low == range.high && Range{}.low < range.low && range.high < Range{}.high) return range.low;
  SymbolTable* table = nullptr;
  for (const Dim operand : operands) {
    if (operand.is_unknown()) return operand;
    if (operand.expr()) table = operand.expr()->table;
  }
  return Dim(table->intern({kind, std::move(operands), std::move(coefficients), constant, {}, range}));
}

}  // namespace ranvier
