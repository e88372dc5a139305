// Element-wise arithmetic, logic, comparisons and casts.
#include <limits>

#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <Fn kFn>
Terms unary(const Node& n) {
  return {map(kFn, n.input(0))};
}

template <Fn kFn>
Terms binary(const Node& n) {
  return {map(kFn, n.input(0), n.input(1))};
}

template <Fn kFn>
Terms swapped(const Node& n) {
  return {map(kFn, n.input(1), n.input(0))};
}

Term fold(const Terms& operands, Fn fn) {
  Term result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = map(fn, result, operands[i]);
  return result;
}

template <Fn kFn>
Terms variadic(const Node& n) {
  return {fold(n.inputs(), kFn)};
}

Terms mean(const Node& n) {
  Terms operands = n.inputs();
  for (Term& operand : operands) operand = operand.widened();
  return {(fold(operands, Fn::Add) / static_cast<double>(operands.size())).cast(n.input(0).dtype())};
}

Terms reciprocal(const Node& n) { return {n.input(0).like(1) / n.input(0)}; }

Terms erf(const Node& n) {
  const Term x = n.input(0);
  return {map(Fn::Erf, is_integer(x.dtype()) ? x.cast(DType::Float64) : x).cast(x.dtype())};
}

Terms pow(const Node& n) {
  const Term base = n.input(0);
  const Term exponent = n.input(1);
  DType common = base.dtype();
  if (exponent.dtype() != base.dtype()) {
    const bool needs_double = exponent.dtype() == DType::Float64 || (is_integer(common) && is_float(exponent.dtype()));
    common = needs_double ? DType::Float64 : base.widened().dtype();
  }
  return {map(Fn::Pow, base.cast(common), exponent.cast(common)).cast(base.dtype())};
}

Terms mod(const Node& n) { return {map(n.flag("fmod") ? Fn::Rem : Fn::Mod, n.input(0), n.input(1))}; }

Terms bit_shift(const Node& n) {
  if (!n.has_attribute("direction")) fail("the attribute 'direction' is required");
  const bool left = n.choice("direction", {"LEFT", "RIGHT"}) == 0;
  return {map(left ? Fn::ShiftLeft : Fn::ShiftRight, n.input(0), n.input(1))};
}

Terms is_inf(const Node& n) {
  const Term x = n.input(0);
  const bool negative = n.flag("detect_negative", true);
  const bool positive = n.flag("detect_positive", true);
  if (negative && positive) return {map(Fn::IsInf, x)};
  if (!negative && !positive) return {n.zeros(DType::Bool, x.shape())};
  return {map(Fn::Equal, x.widened(), x.widened().like(positive ? kInfinity : -kInfinity))};
}

Terms clip_between(const Node& n) {
  const Term x = n.input(0);
  const auto bound = [&](const char* name, size_t index) {
    if (n.version() < 11) return n.has_attribute(name) ? x.like(n.real(name)) : Term();
    return n.has(index) ? n.scalar(index) : Term();
  };
  const Term low = bound("min", 1);
  const Term high = bound("max", 2);
  if (low && high) return {make(ir::Map{Fn::Clip}, {x, low, high})};
  if (low) return {map(Fn::Max, x, low)};
  return {high ? map(Fn::Min, x, high) : x};
}

Terms choose(const Node& n) { return {where(n.input(0), n.input(1), n.input(2))}; }

Term cast_to(const Node& n, DType to) {
  const Term x = n.input(0);
  const bool saturate = n.flag("saturate", true);
  const auto rounding = static_cast<ir::Rounding>(n.choice("round_mode", {"up", "down", "nearest"}));
  if (is_float(x.dtype()) && is_integer(to) && bits_of(to) < 8) {
    // The standard leaves a float out of range undefined. Its reference implementation gives 0.
    const int count = 1 << bits_of(to);
    const int low = is_signed_integer(to) ? -count / 2 : 0;
    const Term wide = x.widened();
    return where((wide > low - 1) & (wide < low + count), wide, wide.like(0)).cast(to);
  }
  if (x.dtype() == to || !is_float(to) || bits_of(to) > 8) return x.cast(to);
  return make(ir::Map{Fn::Cast, to, saturate, rounding}, {x});
}

Terms cast(const Node& n) { return {cast_to(n, n.dtype("to"))}; }
Terms cast_like(const Node& n) { return {cast_to(n, n.input(1).dtype())}; }
Terms bit_cast(const Node& n) { return {make(ir::Map{Fn::BitCast, n.dtype("to")}, {n.input(0)})}; }

constexpr Operator kArithmeticOperators[] = {
    {"Abs", 6, unary<Fn::Abs>},
    {"Acos", 7, unary<Fn::Acos>},
    {"Acosh", 9, unary<Fn::Acosh>},
    {"Add", 7, binary<Fn::Add>},
    {"And", 7, binary<Fn::And>},
    {"Asin", 7, unary<Fn::Asin>},
    {"Asinh", 9, unary<Fn::Asinh>},
    {"Atan", 7, unary<Fn::Atan>},
    {"Atanh", 9, unary<Fn::Atanh>},
    {"BitCast", 26, bit_cast},
    {"BitShift", 11, bit_shift},
    {"BitwiseAnd", 18, binary<Fn::And>},
    {"BitwiseNot", 18, unary<Fn::Not>},
    {"BitwiseOr", 18, binary<Fn::Or>},
    {"BitwiseXor", 18, binary<Fn::Xor>},
    {"Cast", 6, cast},
    {"CastLike", 15, cast_like},
    {"Ceil", 6, unary<Fn::Ceil>},
    {"Clip", 6, clip_between},
    {"Cos", 7, unary<Fn::Cos>},
    {"Cosh", 9, unary<Fn::Cosh>},
    {"Div", 7, binary<Fn::Div>},
    {"Equal", 7, binary<Fn::Equal>},
    {"Erf", 9, erf},
    {"Exp", 6, unary<Fn::Exp>},
    {"Expm1", 29, unary<Fn::Expm1>},
    {"Floor", 6, unary<Fn::Floor>},
    {"Greater", 7, swapped<Fn::Less>},
    {"GreaterOrEqual", 12, swapped<Fn::LessEqual>},
    {"IsInf", 10, is_inf},
    {"IsNaN", 9, unary<Fn::IsNan>},
    {"Less", 7, binary<Fn::Less>},
    {"LessOrEqual", 12, binary<Fn::LessEqual>},
    {"Log", 6, unary<Fn::Log>},
    {"Log1p", 29, unary<Fn::Log1p>},
    {"Max", 6, variadic<Fn::Max>},
    {"Mean", 6, mean},
    {"Min", 6, variadic<Fn::Min>},
    {"Mod", 10, mod},
    {"Mul", 7, binary<Fn::Mul>},
    {"Neg", 6, unary<Fn::Neg>},
    {"Not", 1, unary<Fn::Not>},
    {"Or", 7, binary<Fn::Or>},
    {"Pow", 7, pow},
    {"Reciprocal", 6, reciprocal},
    {"Round", 11, unary<Fn::Round>},
    {"Sign", 9, unary<Fn::Sign>},
    {"Sin", 7, unary<Fn::Sin>},
    {"Sinh", 9, unary<Fn::Sinh>},
    {"Sqrt", 6, unary<Fn::Sqrt>},
    {"Sub", 7, binary<Fn::Sub>},
    {"Sum", 6, variadic<Fn::Add>},
    {"Tan", 7, unary<Fn::Tan>},
    {"Where", 9, choose},
    {"Xor", 7, binary<Fn::Xor>},
};

}  // namespace

std::span<const Operator> arithmetic_operators() { return kArithmeticOperators; }

}  // namespace ranvier::onnx
