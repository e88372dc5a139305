// Operators that read or write at positions that a tensor gives.
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Terms gather(const Node& n) { return {n.input(0).gather(n.integer("axis", 0), n.input(1))}; }

Terms gather_elements(const Node& n) {
  const Term x = n.input(0);
  return {make(ir::GatherElements{x.axis(n.integer("axis", 0))}, {x, n.input(1)})};
}

// The length of an index decides the rank of what it addresses.
Term index_tuples(const Node& n) {
  const Term indices = n.input(1, 1);
  return indices.reshape(indices.dims(0, -1) + to_dims(n.decide({indices.dim(-1)}, "index length")));
}

Terms gather_nd(const Node& n) {
  return {make(ir::GatherNd{n.integer("batch_dims", 0)}, {n.input(0), index_tuples(n)})};
}

Term scatter(const Node& n, Term indices, const std::function<ir::Op(ir::Combine)>& op) {
  const Term x = n.input(0);
  const Term updates = n.input(2);
  if (n.text("reduction", "") != "mean") {
    return make(op(static_cast<ir::Combine>(n.choice("reduction", {"none", "add", "mul", "min", "max"}))),
                {x, indices, updates});
  }
  const auto sum = [&](Term first, Term others) { return make(op(ir::Combine::Sum), {first, indices, others}); };
  const DType wide = is_float(x.dtype()) ? DType::Float64 : x.dtype() == DType::UInt64 ? x.dtype() : DType::Int64;
  const Term one = n.number(wide, 1);
  const Term counts = sum(one.broadcast(x.shape()), one.broadcast(updates.shape()));
  if (is_float(wide)) return (sum(x.cast(wide), updates.cast(wide)) / counts).cast(x.dtype());
  // Quotients and remainders are summed apart, so that no sum overflows.
  const Term shares = op({}).is<ir::ScatterNd>()
                          ? make(ir::GatherNd{}, {counts, indices})
                          : make(ir::GatherElements{op({}).as<ir::ScatterElements>().axis}, {counts, indices});
  const auto rest = [&](Term a, Term b) { return map(Fn::Mod, a.cast(wide), b); };
  const auto whole = [&](Term a, Term b) { return a.cast(wide) / b - (map(Fn::Rem, a.cast(wide), b) < 0).cast(wide); };
  return (sum(whole(x, counts), whole(updates, shares)) + sum(rest(x, counts), rest(updates, shares)) / counts)
      .cast(x.dtype());
}

Terms scatter_elements(const Node& n) {
  const int64_t axis = n.input(0).axis(n.integer("axis", 0));
  return {scatter(n, n.input(1), [&](ir::Combine combine) { return ir::ScatterElements{axis, combine}; })};
}

Terms scatter_nd(const Node& n) {
  return {scatter(n, index_tuples(n), [](ir::Combine combine) { return ir::ScatterNd{combine}; })};
}

Terms reverse_sequence(const Node& n) {
  const Term x = n.input(0, 2);
  const Ints axes = checked_axes({n.integer("time_axis", 0), n.integer("batch_axis", 1)}, 2);
  const Term lengths = n.shaped(n.input(1), {x.dim(axes[1])}, "sequence_lens").cast(DType::Int64).along(axes[1], 2);
  const Term time = n.iota(x.dim(axes[0])).along(axes[0], 2);
  const Term source = where(time < lengths, lengths - time - 1, time).broadcast(x.dims(0, 2));
  // Whole rows are moved, with the first two axes taken as one.
  const Term batch = n.iota(x.dim(axes[1])).along(axes[1], 2);
  const Term width = n.index(x.dim(1));
  const Term rows = axes[0] == 0 ? source * width + batch : batch * width + source;
  const Term checked = where(source < n.index(x.dim(axes[0])), rows, n.index(x.dim(0) * x.dim(1)));
  return {x.reshape(Shape{x.dim(0) * x.dim(1)} + x.dims(2, x.rank())).gather(0, checked)};
}

Terms tensor_scatter(const Node& n) {
  const Term cache = n.input(0, 2);
  const Term update = n.input(1, cache.rank(), cache.rank());
  const int64_t axis = cache.axis(n.integer("axis", -2));
  if (axis == 0) fail("the attribute 'axis' must not be the batch axis");
  Term positions = n.iota(update.dim(axis)).along(axis, cache.rank());
  if (n.has(2)) positions = positions + n.shaped(n.input(2), {cache.dim(0)}, "write_indices").along(0, cache.rank());
  if (n.choice("mode", {"linear", "circular"}) == 1) positions = map(Fn::Mod, positions, n.index(cache.dim(axis)));
  return {make(ir::ScatterElements{axis}, {cache, positions.broadcast(update.shape()), update})};
}

constexpr Operator kIndexingOperators[] = {
    {"Gather", 1, gather},
    {"GatherElements", 11, gather_elements},
    {"GatherND", 11, gather_nd},
    {"ReverseSequence", 10, reverse_sequence},
    {"Scatter", 9, scatter_elements},
    {"ScatterElements", 11, scatter_elements},
    {"ScatterND", 11, scatter_nd},
    {"TensorScatter", 24, tensor_scatter},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace ranvier::onnx
