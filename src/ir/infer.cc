#include "ir/infer.h"

#include "ir/rules/rule.h"

namespace ranvier::ir {
namespace {

void check_limits(const Shape& shape) {
  if (shape.size() > kMaxRank) fail<ShapeError>("a tensor has {} axes, and the limit is {}", shape.size(), kMaxRank);
  Extents known;
  for (const Dim size : shape) {
    if (size.is_constant()) known.push_back(size.constant());
  }
  element_count(known);
}

}  // namespace

Inference infer(const Node& node) {
  rules::Rule rule(node);
  const size_t regions = node.op.is<If>() ? 2 : node.op.is<Loop>() ? 1 : 0;
  if (node.regions.size() != regions)
    fail("{} has {} regions, and needs {}", rule.name(), node.regions.size(), regions);
  switch (node.op.kind()) {
#define RANVIER_CASE(Name) \
  case OpKind::Name: rules::apply(node.op.as<Name>(), rule); break;
    RANVIER_OPS(RANVIER_CASE)
#undef RANVIER_CASE
  }
  for (const Type& type : rule.result.types) check_limits(type.shape);
  return std::move(rule.result);
}

Shape broadcast_shapes(const Shape& a, const Shape& b, std::vector<Check>& checks) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const size_t lead = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    Dim& size = result[lead + axis];
    const Dim other = shorter[axis];
    if (other == size || other == 1) continue;
    if (size == 1) {
      size = other;
      continue;
    }
    rules::require(checks, can_broadcast(size, other), "the shapes {} and {} cannot be broadcast together", {a, b});
    if (!size.is_constant()) size = other.is_constant() ? other : broadcast(size, other);
  }
  return result;
}

}  // namespace ranvier::ir
