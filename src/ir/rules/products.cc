// Matrix products and attention.
#include "ir/rules/rule.h"

namespace ranvier::ir::rules {
namespace {

Shape leading_axes(const Value& x) { return part(x.shape(), 0, x.rank() - 2); }

}  // namespace

void apply(const MatMul& /*op*/, Rule& rule) {
  rule.input_count(2);
  const Value& a = rule.tensor(0, Takes::Real, 2);
  const Value& b = rule.tensor(1, a.dtype(), 2);
  rule.same(a.dim(-1), b.dim(-2), "cannot multiply matrices of shapes {} and {}", {a.shape(), b.shape()});
  rule.give(a.dtype(), joined(rule.broadcast(leading_axes(a), leading_axes(b)), {a.dim(-2), b.dim(-1)}));
}

void apply(const Attention& /*op*/, Rule& rule) {
  rule.input_count(3, 4);
  const Value& q = rule.tensor(0, Takes::Float, 2);
  const Value& k = rule.tensor_of_rank(1, q.dtype(), q.rank());
  const Value& v = rule.tensor_of_rank(2, q.dtype(), q.rank());
  rule.same(q.dim(-1), k.dim(-1), "queries of shape {} do not fit keys of shape {}", {q.shape(), k.shape()});
  rule.same(k.dim(-2), v.dim(-2), "keys of shape {} do not fit values of shape {}", {k.shape(), v.shape()});
  Shape leading = rule.broadcast(rule.broadcast(leading_axes(q), leading_axes(k)), leading_axes(v));
  if (rule.node.inputs.size() == 4) {
    // A mask such as -1e9 does not fit float16.
    const bool is_wide = bits_of(q.dtype()) == 16 && rule.node.inputs[3]->dtype() == DType::Float32;
    const Value& mask = rule.tensor_of_rank(3, is_wide ? DType::Float32 : q.dtype(), q.rank());
    leading = rule.broadcast(leading, leading_axes(mask));
    const auto fits = [](Dim from, Dim to) { return either(equal(from, 1), equal(from, to)); };
    rule.require(both(fits(mask.dim(-2), q.dim(-2)), fits(mask.dim(-1), k.dim(-2))),
                 "a mask of shape {} does not fit {} queries and {} keys", {mask.shape(), q.dim(-2), k.dim(-2)});
  }
  rule.give(q.dtype(), joined(std::move(leading), {q.dim(-2), v.dim(-1)}));
}

}  // namespace ranvier::ir::rules
