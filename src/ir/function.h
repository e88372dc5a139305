#pragma once

#include <cstdint>
#include <string_view>

namespace ranvier::ir {

// The scalar functions of `Map`, as (enumerator, name, arity). Operands share one element type, which is also the
// result's, except that tests and comparisons give bool, Select's first operand is bool, and casts give `Map::to`.
// None can fail: integers wrap, an integer divided by 0 gives 0, and a float cast to an integer saturates at 64 bits
// (NaN gives 0) and then wraps. Min, Max, Relu and Clip pass NaN on.
// clang-format off
#define RANVIER_FUNCTIONS(X)                                                                                        \
  X(Cast, "cast", 1) X(BitCast, "bitcast", 1)                                                                       \
  X(Abs, "abs", 1) X(Neg, "neg", 1) X(Sign, "sign", 1) X(Floor, "floor", 1) X(Ceil, "ceil", 1)                      \
  X(Round, "round", 1) /* halves go to even */ X(Sqrt, "sqrt", 1)                                                   \
  X(Exp, "exp", 1) X(Expm1, "expm1", 1) X(Log, "log", 1) X(Log1p, "log1p", 1) X(Erf, "erf", 1)                      \
  X(Sin, "sin", 1) X(Cos, "cos", 1) X(Tan, "tan", 1) X(Asin, "asin", 1) X(Acos, "acos", 1) X(Atan, "atan", 1)       \
  X(Sinh, "sinh", 1) X(Cosh, "cosh", 1) X(Tanh, "tanh", 1)                                                          \
  X(Asinh, "asinh", 1) X(Acosh, "acosh", 1) X(Atanh, "atanh", 1)                                                    \
  X(Relu, "relu", 1) X(Sigmoid, "sigmoid", 1) X(Softplus, "softplus", 1) X(Silu, "silu", 1)                         \
  X(Gelu, "gelu", 1) X(GeluTanh, "gelu_tanh", 1) X(HardSwish, "hard_swish", 1)                                      \
  X(Not, "not", 1) /* logical on bool and bitwise on integers, as are And, Or and Xor */                            \
  X(IsNan, "is_nan", 1) X(IsInf, "is_inf", 1)                                                                       \
  X(Add, "add", 2) X(Sub, "sub", 2) X(Mul, "mul", 2) X(Div, "div", 2) /* integers round towards 0 */                \
  X(Mod, "mod", 2) /* the divisor's sign */ X(Rem, "rem", 2) /* the dividend's sign */                              \
  X(Pow, "pow", 2) X(Min, "min", 2) X(Max, "max", 2)                                                                \
  X(And, "and", 2) X(Or, "or", 2) X(Xor, "xor", 2) X(ShiftLeft, "shift_left", 2) X(ShiftRight, "shift_right", 2)    \
  X(Equal, "equal", 2) X(Less, "less", 2) X(LessEqual, "less_equal", 2)                                             \
  X(Select, "select", 3) X(Clip, "clip", 3) /* min(max(x, low), high) */
// clang-format on

enum class Fn : uint8_t {
#define RANVIER_ENUMERATOR(enumerator, name, arity) enumerator,
  RANVIER_FUNCTIONS(RANVIER_ENUMERATOR)
#undef RANVIER_ENUMERATOR
};

std::string_view name_of(Fn fn);
int arity_of(Fn fn);

}  // namespace ranvier::ir
