// Operators that pick elements by their values.
#include <cmath>
#include <map>

#include "onnx/ops/any_type.h"
#include "onnx/ops/callback.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Terms top_k(const Node& n) {
  const Term x = n.input(0);
  const Dim k = n.version() < 10 ? Dim(n.integer("k")) : n.size(1, kSizeRange);
  return make_multiple(ir::TopK{x.axis(n.integer("axis", -1)), k, n.flag("largest", true)}, {x});
}

Terms non_zero(const Node& n) {
  Term x = n.input(0);
  if (is_complex(x.dtype())) {
    const auto [real, imaginary] = real_and_imaginary(n, x);
    x = map(Fn::Or, real.cast(DType::Bool), imaginary.cast(DType::Bool));
  }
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

// Orders the rows of a matrix of strings, float64, int64 or uint64. NaN comes last.
struct RowOrder {
  const Tensor* rows;

  bool precedes(int64_t a, int64_t b) const {
    switch (rows->dtype) {
      case DType::String: return text_of(rows->as<StringElement>()[a]) < text_of(rows->as<StringElement>()[b]);
      case DType::Int64: return rows->as<int64_t>()[a] < rows->as<int64_t>()[b];
      case DType::UInt64: return rows->as<uint64_t>()[a] < rows->as<uint64_t>()[b];
      default: return !std::isnan(rows->as<double>()[a]) && !(rows->as<double>()[b] <= rows->as<double>()[a]);
    }
  }

  bool operator()(int64_t a, int64_t b) const {
    const int64_t width = rows->shape[1];
    for (int64_t i = 0; i < width; ++i) {
      if (precedes(a * width + i, b * width + i)) return true;
      if (precedes(b * width + i, a * width + i)) return false;
    }
    return false;
  }
};

// The first place of each distinct row, the distinct row of each place, and how often each occurs.
std::vector<Tensor> distinct_rows(const Tensor& rows, bool sorted) {
  std::map<int64_t, Ints, RowOrder> places(RowOrder{&rows});
  for (int64_t row = 0; row < rows.shape[0]; ++row) places[row].push_back(row);
  Ints firsts;
  for (const auto& entry : places) firsts.push_back(entry.first);
  if (!sorted) std::sort(firsts.begin(), firsts.end());
  Ints inverse(rows.shape[0]);
  Ints counts;
  for (const int64_t first : firsts) {
    for (const int64_t row : places[first]) inverse[row] = std::ssize(counts);
    counts.push_back(std::ssize(places[first]));
  }
  return {flat_tensor(firsts), flat_tensor(inverse), flat_tensor(counts)};
}

Terms unique(const Node& n) {
  const Term x = n.has_attribute("axis") ? n.input(0) : n.input(0).reshape({n.input(0).count()});
  const int64_t axis = n.integer("axis", 0);
  Term rows = x.move_axis(axis, 0);
  if (x.dtype() != DType::String && x.dtype() != DType::UInt64)
    rows = rows.cast(is_float(x.dtype()) ? DType::Float64 : DType::Int64);
  const Terms found =
      call(n, {rows.reshape({rows.dim(0), product(rows.dims(1, rows.rank()))})}, std::vector(3, DType::Int64),
           [sorted = n.flag("sorted", true)](const std::vector<Tensor>& inputs, StringPool&) {
             return distinct_rows(inputs[0], sorted);
           });
  return {x.gather(axis, found[0]), found[0], found[1].reshape({rows.dim(0)}), found[2].reshape(found[0].shape())};
}

constexpr Operator kSelectionOperators[] = {
    {"Compress", 9, compress}, {"NonMaxSuppression", 10, non_max_suppression},
    {"NonZero", 9, non_zero},  {"TopK", 1, top_k},
    {"Unique", 11, unique},
};

}  // namespace

std::span<const Operator> selection_operators() { return kSelectionOperators; }

}  // namespace ranvier::onnx
