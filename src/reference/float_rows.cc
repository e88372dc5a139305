#include <cmath>
#include <numbers>

#include "reference/row_loops.h"

namespace ranvier::reference {
namespace {

template <class T>
T sigmoid(T x) {
  return 1 / (1 + std::exp(-x));
}

template <class T>
T floored_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(T{0}, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
RowFunction::Pointer row_for(ir::Fn fn) {
  using ir::Fn;
  constexpr T kSqrtHalf = std::numbers::sqrt2_v<T> / 2;
  constexpr T kSqrtTwoOverPi = std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
  switch (fn) {
    case Fn::Abs: return row_of<T>([](T x) { return std::abs(x); });
    case Fn::Neg: return row_of<T>([](T x) { return -x; });
    case Fn::Sign: return row_of<T>([](T x) { return std::isnan(x) ? x : T(x > 0) - T(x < 0); });
    case Fn::Floor: return row_of<T>([](T x) { return std::floor(x); });
    case Fn::Ceil: return row_of<T>([](T x) { return std::ceil(x); });
    case Fn::Round: return row_of<T>([](T x) { return std::nearbyint(x); });
    case Fn::Sqrt: return row_of<T>([](T x) { return std::sqrt(x); });
    case Fn::Exp: return row_of<T>([](T x) { return std::exp(x); });
    case Fn::Expm1: return row_of<T>([](T x) { return std::expm1(x); });
    case Fn::Log: return row_of<T>([](T x) { return std::log(x); });
    case Fn::Log1p: return row_of<T>([](T x) { return std::log1p(x); });
    case Fn::Erf: return row_of<T>([](T x) { return std::erf(x); });
    case Fn::Sin: return row_of<T>([](T x) { return std::sin(x); });
    case Fn::Cos: return row_of<T>([](T x) { return std::cos(x); });
    case Fn::Tan: return row_of<T>([](T x) { return std::tan(x); });
    case Fn::Asin: return row_of<T>([](T x) { return std::asin(x); });
    case Fn::Acos: return row_of<T>([](T x) { return std::acos(x); });
    case Fn::Atan: return row_of<T>([](T x) { return std::atan(x); });
    case Fn::Sinh: return row_of<T>([](T x) { return std::sinh(x); });
    case Fn::Cosh: return row_of<T>([](T x) { return std::cosh(x); });
    case Fn::Tanh: return row_of<T>([](T x) { return std::tanh(x); });
    case Fn::Asinh: return row_of<T>([](T x) { return std::asinh(x); });
    case Fn::Acosh: return row_of<T>([](T x) { return std::acosh(x); });
    case Fn::Atanh: return row_of<T>([](T x) { return std::atanh(x); });
    case Fn::Sigmoid: return row_of<T>([](T x) { return sigmoid(x); });
    case Fn::Softplus: return row_of<T>([](T x) { return larger(x, T{0}) + std::log1p(std::exp(-std::abs(x))); });
    case Fn::Silu: return row_of<T>([](T x) { return x * sigmoid(x); });
    case Fn::Gelu: return row_of<T>([](T x) { return x / 2 * std::erfc(-x * kSqrtHalf); });
    case Fn::GeluTanh:
      return row_of<T>([](T x) { return x * sigmoid(2 * kSqrtTwoOverPi * (x + T(0.044715) * x * x * x)); });
    case Fn::HardSwish: return row_of<T>([](T x) { return x * smaller(larger(x / 6 + T{0.5}, T{0}), T{1}); });
    case Fn::IsNan: return row_of<T>([](T x) -> bool { return std::isnan(x); });
    case Fn::IsInf: return row_of<T>([](T x) -> bool { return std::isinf(x); });
    case Fn::Add: return row_of<T>([](T a, T b) { return a + b; });
    case Fn::Sub: return row_of<T>([](T a, T b) { return a - b; });
    case Fn::Mul: return row_of<T>([](T a, T b) { return a * b; });
    case Fn::Div: return row_of<T>([](T a, T b) { return a / b; });
    case Fn::Mod: return row_of<T>([](T a, T b) { return floored_remainder(a, b); });
    case Fn::Rem: return row_of<T>([](T a, T b) { return std::fmod(a, b); });
    case Fn::Pow: return row_of<T>([](T a, T b) { return std::pow(a, b); });
    default: return ordering_row<T>(fn);
  }
}

}  // namespace

RowFunction::Pointer float_row(ir::Fn fn, DType dtype) {
  if (dtype == DType::Float32) return row_for<float>(fn);
  return dtype == DType::Float64 ? row_for<double>(fn) : nullptr;
}

}  // namespace ranvier::reference
