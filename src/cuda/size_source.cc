#include "cuda/size_source.h"

#include <fmt/core.h>

#include "shape/expr.h"

namespace ranvier::cuda {

const std::string_view kSizeFunctions = R"(
static __device__ inline long long size_add(long long a, long long b) {
  return (long long)((unsigned long long)a + (unsigned long long)b);
}
static __device__ inline long long size_mul(long long a, long long b) {
  return (long long)((unsigned long long)a * (unsigned long long)b);
}
static __device__ inline long long size_div(long long a, long long b) {
  if (b == 0) return 0;
  if (b == -1) return size_mul(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}
static __device__ inline long long size_min(long long a, long long b) { return a < b ? a : b; }
static __device__ inline long long size_max(long long a, long long b) { return a < b ? b : a; }
static __device__ inline long long size_broadcast(long long a, long long b) { return a == 1 ? b : a; }
)";

namespace {

// The most negative number has no literal.
std::string literal(int64_t value) {
  return value == std::numeric_limits<int64_t>::min() ? fmt::format("({}LL - 1)", value + 1)
                                                      : fmt::format("{}LL", value);
}

std::string_view function_of(Expr::Kind kind) {
  switch (kind) {
    case Expr::Kind::FloorDiv: return "size_div";
    case Expr::Kind::Min: return "size_min";
    case Expr::Kind::Max: return "size_max";
    case Expr::Kind::Broadcast: return "size_broadcast";
    default: return "size_mul";
  }
}

}  // namespace

std::string size_expression(Dim dim, const std::function<std::string(Dim symbol)>& name_of,
                            const std::function<bool(Dim)>& has_name) {
  if (dim.is_constant()) return literal(dim.constant());
  if (has_name && has_name(dim)) return name_of(dim);
  const Expr& expr = *dim.expr();
  const auto operand = [&](size_t index) { return size_expression(expr.operands[index], name_of, has_name); };
  switch (expr.kind) {
    case Expr::Kind::Symbol: return name_of(dim);
    case Expr::Kind::Positive: return fmt::format("(long long)({} > 0)", operand(0));
    case Expr::Kind::Zero: return fmt::format("(long long)({} == 0)", operand(0));
    case Expr::Kind::Select: return fmt::format("({} != 0 ? {} : {})", operand(0), operand(1), operand(2));
    case Expr::Kind::Sum: {
      std::string sum = literal(expr.constant);
      for (size_t i = 0; i < expr.operands.size(); ++i) {
        sum = fmt::format("size_add({}, size_mul({}, {}))", sum, operand(i), literal(expr.coefficients[i]));
      }
      return sum;
    }
    default: {
      std::string result = operand(0);
      for (size_t i = 1; i < expr.operands.size(); ++i) {
        result = fmt::format("{}({}, {})", function_of(expr.kind), result, operand(i));
      }
      return result;
    }
  }
}

}  // namespace ranvier::cuda
