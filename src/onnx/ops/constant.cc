// Operators that make a tensor from attributes and sizes.
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Terms constant(const Node& n) {
  if (n.has_attribute("sparse_value")) return {n.tensor("sparse_value")};
  if (n.has_attribute("value_float")) return {n.number(DType::Float32, n.real("value_float"))};
  if (n.has_attribute("value_floats")) return {n.constant(flat_tensor(n.reals("value_floats")))};
  if (n.has_attribute("value_int")) return {n.index(n.integer("value_int"))};
  if (n.has_attribute("value_ints")) return {n.constant(flat_tensor(n.integers("value_ints")))};
  if (n.has_attribute("value_string")) return {n.strings({n.text("value_string")}).reshape({})};
  if (n.has_attribute("value_strings")) return {n.strings(n.texts("value_strings"))};
  return {n.tensor("value")};
}

Terms constant_of_shape(const Node& n) {
  const Term fill = n.has_attribute("value") ? n.tensor("value") : n.number(DType::Float32, 0);
  if (fill.count() != 1)
    fail("the attribute 'value' must hold one element, but its shape is {}", to_string(fill.shape()));
  return {fill.reshape({}).broadcast(n.sizes(0, kSizeRange))};
}

Terms eye_like(const Node& n) {
  const Term x = n.input(0, 2, 2);
  const Term offsets = n.iota(x.dim(1)) - n.iota(x.dim(0)).unsqueeze(1);
  return {map(Fn::Equal, offsets, n.index(n.integer("k", 0))).cast(n.dtype("dtype", x.dtype()))};
}

// How many steps of `delta` it takes to get from `start` to `limit`, where all three are known as expressions.
std::optional<Dim> known_steps(Term start, Term limit, Term delta) {
  const auto from = known_elements(start.value());
  const auto to = known_elements(limit.value());
  const auto step = known_elements(delta.value());
  if (!is_integer(start.dtype()) || !from || !to || !step || !step->at(0).is_constant()) return std::nullopt;
  const int64_t by = step->at(0).constant();
  if (by == 0) fail<ShapeError>("its delta is 0");
  if (!Node::kWideRange.contains(by)) return std::nullopt;
  return max(by > 0 ? ceil_div(to->at(0) - from->at(0), by) : ceil_div(from->at(0) - to->at(0), -by), 0);
}

Dim counted_steps(const Node& n, Term start, Term limit, Term delta) {
  Term steps;
  if (is_integer(start.dtype())) {
    const Term by = delta.cast(DType::Int64);
    steps = (limit.cast(DType::Int64) - start.cast(DType::Int64) + by - map(Fn::Sign, by)) / by;
  } else {
    steps = map(Fn::Ceil, (limit - start).cast(DType::Float64) / delta.cast(DType::Float64));
  }
  return n.read_size(map(Fn::Max, steps, steps.like(0)));
}

Terms range(const Node& n) {
  const Term start = n.scalar(0).widened();
  const Term limit = n.scalar(1).widened();
  const Term delta = n.scalar(2).widened();
  const std::optional<Dim> known = known_steps(start, limit, delta);
  Term values = n.iota(known ? *known : counted_steps(n, start, limit, delta)).cast(start.dtype());
  if (uniform_value(delta.value()) != 1) values = values * delta;
  if (uniform_value(start.value()) != 0) values = values + start;
  return {values.cast(n.input(0).dtype())};
}

Terms one_hot(const Node& n) {
  const Term given = n.input(0).cast(DType::Int64);
  const Dim depth = n.size(1, kSizeRange);
  const Term values = n.shaped(n.vector(2), {2}, "the pair of values");
  const int64_t axis = checked_axis(n.integer("axis", -1), given.rank() + 1);
  const Term indices = where(given < 0, given + n.index(depth), given).unsqueeze(axis);
  const Term hot = map(Fn::Equal, indices, n.iota(depth).along(axis, indices.rank()));
  return {where(hot, values.at(0, 1), values.at(0, 0))};
}

constexpr Operator kConstantOperators[] = {
    {"Constant", 1, constant}, {"ConstantOfShape", 9, constant_of_shape},
    {"EyeLike", 9, eye_like},  {"OneHot", 9, one_hot},
    {"Range", 11, range},
};

}  // namespace

std::span<const Operator> constant_operators() { return kConstantOperators; }

}  // namespace ranvier::onnx
