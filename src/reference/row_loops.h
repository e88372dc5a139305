// What the files of row functions share.
#pragma once

#include "reference/rows.h"

namespace ranvier::reference {

// The row function that applies `Function`, a lambda without captures, to one, two or three operands of type T.
template <class T, class Function>
RowFunction::Pointer row_of(Function /*function*/) {
  return [](const RowFunction& /*self*/, void* result, const void* a, const void* b, const void* c, int64_t count) {
    const auto apply = [count, result](const auto*... operands) {
      using Result = std::conditional_t<std::is_same_v<decltype(Function()(*operands...)), bool>, uint8_t, T>;
      for (int64_t i = 0; i < count; ++i) static_cast<Result*>(result)[i] = Function()(operands[i]...);
    };
    if constexpr (std::is_invocable_v<Function, T>) {
      apply(static_cast<const T*>(a));
    } else if constexpr (std::is_invocable_v<Function, T, T>) {
      apply(static_cast<const T*>(a), static_cast<const T*>(b));
    } else {
      apply(static_cast<const T*>(a), static_cast<const T*>(b), static_cast<const T*>(c));
    }
  };
}

// These two pass NaN on.
template <class T>
T smaller(T a, T b) {
  return a < b || a != a ? a : b;  // NOLINT(misc-redundant-expression)
}
template <class T>
T larger(T a, T b) {
  return a > b || a != a ? a : b;  // NOLINT(misc-redundant-expression)
}

// The functions that only compare, which floats and integers share.
template <class T>
RowFunction::Pointer ordering_row(ir::Fn fn) {
  switch (fn) {
    case ir::Fn::Relu: return row_of<T>([](T x) { return larger(x, T{0}); });
    case ir::Fn::Min: return row_of<T>([](T a, T b) { return smaller(a, b); });
    case ir::Fn::Max: return row_of<T>([](T a, T b) { return larger(a, b); });
    case ir::Fn::Clip: return row_of<T>([](T x, T low, T high) { return smaller(larger(x, low), high); });
    case ir::Fn::Equal: return row_of<T>([](T a, T b) { return a == b; });
    case ir::Fn::Less: return row_of<T>([](T a, T b) { return a < b; });
    case ir::Fn::LessEqual: return row_of<T>([](T a, T b) { return a <= b; });
    default: return nullptr;
  }
}

// Null where the type has no loop of its own for that function.
RowFunction::Pointer float_row(ir::Fn fn, DType dtype);
RowFunction::Pointer integer_row(ir::Fn fn, DType dtype);  // bool too
RowFunction::Pointer select_row(size_t element_size);

}  // namespace ranvier::reference
