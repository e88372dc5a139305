// Operators that pick elements by their values.
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Terms top_k(const Node& n) {
  const Term x = n.input(0);
  const Dim k = n.version() < 10 ? Dim(n.integer("k")) : n.size(1, kSizeRange);
  return make_multiple(ir::TopK{x.axis(n.integer("axis", -1)), k, n.flag("largest", true)}, {x});
}

Terms non_zero(const Node& n) {
  const Term x = n.input(0);
  const Term present =
      x.dtype() == DType::String ? map(Fn::Not, map(Fn::Equal, x, n.zeros(x.dtype(), {}))) : x.cast(DType::Bool);
  return {make(ir::NonZero{}, {present}).transpose({1, 0})};
}

Terms compress(const Node& n) {
  Term x = n.input(0);
  if (!n.has_attribute("axis")) x = x.reshape({x.count()});
  return {x.gather(n.integer("axis", 0), make(ir::NonZero{}, {n.input(1, 1, 1)}).squeeze(1))};
}

Terms non_max_suppression(const Node& n) {
  const auto is_given = [&](size_t index) { return n.has(index) && n.input(index).count() != 0; };
  const auto setting = [&](size_t index, DType dtype) {
    return is_given(index) ? n.scalar(index) : n.zeros(dtype, {});
  };
  return {
      make(ir::SuppressBoxes{n.flag("center_point_box"), is_given(4)},
           {n.input(0), n.input(1), setting(2, DType::Int64), setting(3, DType::Float32), setting(4, DType::Float32)})};
}

constexpr Operator kOperators[] = {
    {"Compress", 9, compress},
    {"NonMaxSuppression", 10, non_max_suppression},
    {"NonZero", 9, non_zero},
    {"TopK", 1, top_k},
};

}  // namespace

std::span<const Operator> selection_operators() { return kOperators; }

}  // namespace ranvier::onnx
