#include "runtime/sizes.h"

namespace ranvier::runtime {

int SizeProgram::add(Dim dim) {
  if (dim.is_constant()) {
    const auto [entry, is_new] = constants_.try_emplace(dim.constant());
    if (is_new) entry->second = new_slot(dim.constant());
    return entry->second;
  }
  const Expr& expr = *dim.expr();
  if (expr.id >= slots_.size()) slots_.resize(expr.id + 1, -1);
  if (slots_[expr.id] < 0) slots_[expr.id] = compile(expr);
  return slots_[expr.id];
}

int SizeProgram::new_slot(int64_t value) {
  table_.push_back(value);
  dependents_.emplace_back();
  return static_cast<int>(table_.size()) - 1;
}

int SizeProgram::compile(const Expr& expr) {
  std::vector<int> operands;
  for (const Dim operand : expr.operands) operands.push_back(add(operand));
  switch (expr.kind) {
    case Expr::Kind::Symbol: return new_slot(0);
    case Expr::Kind::Positive:
    case Expr::Kind::Zero: return emit(expr, operands[0], operands[0], operands[0]);
    case Expr::Kind::Select: return emit(expr, operands[0], operands[1], operands[2]);
    case Expr::Kind::Sum: {
      int sum = add(expr.constant);
      for (size_t i = 0; i < operands.size(); ++i) sum = emit(expr, operands[i], add(expr.coefficients[i]), sum);
      return sum;
    }
    default: {
      int result = operands[0];
      for (size_t i = 1; i < operands.size(); ++i) result = emit(expr, result, operands[i], result);
      return result;
    }
  }
}

int SizeProgram::emit(const Expr& expr, int a, int b, int c) {
  const Instruction instruction{expr.kind, new_slot(0), a, b, c};
  table_[instruction.result] = instruction.evaluate(table_.data());
  for (const Dim symbol : expr.symbols) dependents_[slot(symbol)].push_back(instruction);
  return instruction.result;
}

}  // namespace ranvier::runtime
