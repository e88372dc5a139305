#include <cmath>

#include "onnx/ops/control.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

using Formula = Term (*)(Term x, const Ints& axes);

Term drop_axes(Term x, const Ints& axes) {
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::count(axes.begin(), axes.end(), axis) == 0) shape.push_back(x.dim(axis));
  }
  return x.reshape(std::move(shape));
}

template <Formula kFormula>
Terms reduce(const Node& n) {
  const Term x = n.input(0);
  Ints axes = n.has(1) ? n.constant_integers(1) : n.integers("axes", {});
  if (axes.empty() && !n.flag("noop_with_empty_axes")) axes = axis_range(0, x.rank());
  for (int64_t& axis : axes) axis = x.axis(axis);
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  const Term y = kFormula(x, axes).cast(x.dtype());
  return {n.flag("keepdims", true) ? y : drop_axes(y, axes)};
}

Term as_real(Term x) { return is_integer(x.dtype()) ? x.cast(DType::Float64) : x.widened(); }

template <Reduction kReduction>
Term plain(Term x, const Ints& axes) {
  return x.reduce(kReduction, axes);
}

Term l1(Term x, const Ints& axes) { return map(Fn::Abs, x).reduce(Reduction::Sum, axes); }
Term sum_square(Term x, const Ints& axes) { return (x.widened() * x.widened()).reduce(Reduction::Sum, axes); }
Term l2(Term x, const Ints& axes) { return map(Fn::Sqrt, sum_square(as_real(x), axes)); }
Term log_sum(Term x, const Ints& axes) { return map(Fn::Log, as_real(x).reduce(Reduction::Sum, axes)); }

Term log_sum_exp(Term x, const Ints& axes) {
  x = as_real(x);
  const Term largest = x.reduce(Reduction::Max, axes);
  const Term shift = where(map(Fn::IsInf, largest), x.like(0), largest);
  return log_sum(map(Fn::Exp, x - shift), axes) + shift;
}

template <bool kLargest>
Terms arg_reduce(const Node& n) {
  const Term x = n.input(0);
  const int64_t axis = x.axis(n.integer("axis", 0));
  const Term y = make(ir::ArgReduce{axis, kLargest, n.flag("select_last_index")}, {x});
  return {n.flag("keepdims", true) ? y : y.squeeze(axis)};
}

template <Reduction kReduction>
Terms cumulate(const Node& n) {
  const Term x = n.input(0);
  return {make(ir::Cumulate{kReduction, x.axis(n.constant_integer(1)), n.flag("exclusive"), n.flag("reverse")}, {x})};
}

Terms log_cum_sum_exp(const Node& n) {
  const int64_t axis = n.integer("axis", 0);
  const Term x = n.input(0, 1).widened().move_axis(axis, 0);
  const Term nothing = x.like(-INFINITY).broadcast(x.dims(1, x.rank()));
  const Terms results = repeat(n.builder(), x.dim(0), {nothing}, [&](Dim turn, const Terms& total) {
    const Term next = log_sum_exp(concat({total[0].unsqueeze(0), x.slice(0, turn, 1)}, 0), {0}).squeeze(0);
    return Terms{next, next};
  });
  return {results[1].move_axis(0, axis).cast(n.input(0).dtype())};
}

constexpr Operator kReductionOperators[] = {
    {"ArgMax", 1, arg_reduce<true>},
    {"ArgMin", 1, arg_reduce<false>},
    {"CumProd", 26, cumulate<Reduction::Product>},
    {"CumSum", 11, cumulate<Reduction::Sum>},
    {"LogCumSumExp", 29, log_cum_sum_exp},
    {"ReduceL1", 1, reduce<l1>},
    {"ReduceL2", 1, reduce<l2>},
    {"ReduceLogSum", 1, reduce<log_sum>},
    {"ReduceLogSumExp", 1, reduce<log_sum_exp>},
    {"ReduceMax", 1, reduce<plain<Reduction::Max>>},
    {"ReduceMean", 1, reduce<plain<Reduction::Mean>>},
    {"ReduceMin", 1, reduce<plain<Reduction::Min>>},
    {"ReduceProd", 1, reduce<plain<Reduction::Product>>},
    {"ReduceSum", 1, reduce<plain<Reduction::Sum>>},
    {"ReduceSumSquare", 1, reduce<sum_square>},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace ranvier::onnx
