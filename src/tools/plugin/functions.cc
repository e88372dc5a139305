#include "tools/plugin/functions.h"

#include "base/error.h"
#include "tools/plugin/writer.h"

namespace ranvier::tools::plugin {
namespace {

using ir::Fn;

// {0}, {1} and {2} are the operands, and {3} is their type. Nothing stands for the C function of the same name.
std::string_view pattern_of(Fn fn, DType dtype) {
  const bool is_real = is_float(dtype);
  switch (fn) {
    case Fn::Abs: return is_real ? "fabs({0})" : "{0} > 0 ? {0} : -{0}";
    case Fn::Neg: return "-{0}";
    case Fn::Sign: return "{0} != {0} ? {0} : ({0} > 0) - ({0} < 0)";
    case Fn::Floor: return is_real ? "floor({0})" : "{0}";
    case Fn::Ceil: return is_real ? "ceil({0})" : "{0}";
    case Fn::Round: return is_real ? "rint({0})" : "{0}";
    case Fn::Relu: return "larger<{3}>({0}, 0)";
    case Fn::Softplus: return "larger<{3}>({0}, 0) + log1p(exp(-fabs({0})))";
    case Fn::Silu: return "{0} * sigmoid({0})";
    case Fn::Gelu: return "{0} / 2 * erfc({0} * {3}(-0.70710678118654752))";
    case Fn::GeluTanh: return "{0} * sigmoid({3}(1.5957691216057307) * ({0} + {3}(0.044715) * {0} * {0} * {0}))";
    case Fn::HardSwish: return "{0} * smaller<{3}>(larger<{3}>({0} / 6 + {3}(0.5), 0), 1)";
    case Fn::Not: return dtype == DType::Bool ? "!{0}" : "~{0}";
    case Fn::IsNan: return "isnan({0})";
    case Fn::IsInf: return "isinf({0})";
    case Fn::Add: return "{0} + {1}";
    case Fn::Sub: return "{0} - {1}";
    case Fn::Mul: return "{0} * {1}";
    case Fn::Div: return is_real ? "{0} / {1}" : "quotient({0}, {1})";
    case Fn::Mod: return is_real ? "with_sign_of({1}, fmod({0}, {1}))" : "with_sign_of({1}, leftover({0}, {1}))";
    case Fn::Rem: return is_real ? "fmod({0}, {1})" : "leftover({0}, {1})";
    case Fn::Pow: return is_real ? "pow({0}, {1})" : "power({0}, {1})";
    case Fn::Min: return "smaller({0}, {1})";
    case Fn::Max: return "larger({0}, {1})";
    case Fn::And: return "{0} & {1}";
    case Fn::Or: return "{0} | {1}";
    case Fn::Xor: return "{0} ^ {1}";
    case Fn::ShiftLeft: return "shift_left({0}, {1})";
    case Fn::ShiftRight: return "shift_right({0}, {1})";
    case Fn::Equal: return "{0} == {1}";
    case Fn::Less: return "{0} < {1}";
    case Fn::LessEqual: return "{0} <= {1}";
    case Fn::Select: return "{0} ? {1} : {2}";
    case Fn::Clip: return "smaller(larger({0}, {1}), {2})";
    case Fn::BitCast: fail("it reinterprets bits");
    default: return {};
  }
}

}  // namespace

std::string expression_of(const ir::Map& map, DType dtype, std::vector<std::string> operands) {
  if (map.fn == Fn::Cast) {
    const bool truncates = is_float(dtype) && is_integer(map.to);
    return fmt::format(fmt::runtime(truncates ? "to_integer<{}>({})" : "{}({})"), stored_type(map.to), operands[0]);
  }
  const std::string_view pattern = pattern_of(map.fn, dtype);
  if (pattern.empty()) return fmt::format("{}({})", name_of(map.fn), operands[0]);
  operands.resize(3);
  return fmt::format(fmt::runtime(pattern), operands[0], operands[1], operands[2], computed_type(dtype));
}

}  // namespace ranvier::tools::plugin
