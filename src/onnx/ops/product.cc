#include "onnx/ops/product.h"

#include <cmath>

#include "onnx/ops/callback.h"
#include "onnx/ops/control.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Terms mat_mul(const Node& n) { return {numpy_matmul(n.input(0, 1), n.input(1, 1))}; }

Terms gemm(const Node& n) {
  const auto operand = [&](size_t index, const char* transposed) {
    const Term x = index == 0 && n.version() >= 29 ? n.input(0, 1) : n.input(index, 2, 2);
    return n.flag(transposed) && x.rank() > 1 ? x.move_axis(-1, -2) : x;
  };
  const Term a = operand(0, "transA");
  const double alpha = n.real("alpha", 1);
  const double beta = n.real("beta", 1);
  const bool is_fractional = is_integer(a.dtype()) && (alpha != std::floor(alpha) || beta != std::floor(beta));
  const DType sum_type = is_fractional ? DType::Float64 : a.dtype();
  const Term y = numpy_matmul(a, operand(1, "transB")).cast(sum_type) * alpha;
  if (!n.has(2) || beta == 0) return {y.cast(a.dtype())};
  const Term bias = is_fractional ? n.input(2).cast(sum_type) : n.input(2);
  return {n.shaped(y + bias * beta, y.shape(), "the sum with C").cast(a.dtype())};
}

// One product for each group, over the rows that select it.
Terms grouped_mat_mul(const Node& n) {
  const Term x = n.input(0, 2, 2);
  const Term weights = n.flag("transB") ? n.input(1, 3, 3).move_axis(1, 2) : n.input(1, 3, 3);
  const Term groups = n.shaped(n.input(2), {x.dim(0), n.input(2, 2, 2).dim(1)}, "group_indices").cast(DType::Int64);
  const Term flat = groups.reshape({groups.count()});
  const Term empty = n.zeros(x.dtype(), {groups.count(), weights.dim(2)});
  const Term y = repeat(n.builder(), weights.dim(0), {empty},
                        [&](Dim group, const Terms& rows) {
                          const Term chosen = make(ir::NonZero{}, {map(Fn::Equal, flat, n.index(group))});
                          const Term inputs = x.gather(0, chosen.squeeze(1) / n.index(groups.dim(1)));
                          return Terms{make(ir::ScatterNd{}, {rows[0], chosen, matmul(inputs, weights.at(0, group))})};
                        })[0]
                     .reshape(groups.shape() + Shape{weights.dim(2)});
  return {n.has(3) ? y + n.shaped(n.input(3), {weights.dim(0), weights.dim(2)}, "the bias").gather(0, groups) : y};
}

// Gaussian elimination with partial pivoting, in place.
double determinant(double* matrix, int64_t size) {
  double result = 1;
  for (int64_t k = 0; k < size; ++k) {
    double* pivot = matrix + k * size;
    double* best = pivot;
    for (int64_t i = k + 1; i < size; ++i) {
      if (std::abs(matrix[i * size + k]) > std::abs(best[k])) best = matrix + i * size;
    }
    if (best != pivot) std::swap_ranges(pivot, pivot + size, best);
    result *= best == pivot ? pivot[k] : -pivot[k];
    for (int64_t i = k + 1; i < size && pivot[k] != 0; ++i) {
      const double factor = matrix[i * size + k] / pivot[k];
      for (int64_t j = k; j < size; ++j) matrix[i * size + j] -= factor * pivot[j];
    }
  }
  return result;
}

Terms det(const Node& n) {
  const Term x = n.input(0, 2);
  n.require(equal(x.dim(-1), x.dim(-2)), "its matrices are {} by {}, and not square", {x.dim(-2), x.dim(-1)});
  const auto run = [](const std::vector<Tensor>& inputs, StringPool&) {
    const Tensor matrices = inputs[0].clone();
    const int64_t size = matrices.shape[1];
    std::vector<double> results(matrices.shape[0]);
    for (size_t i = 0; i < results.size(); ++i) results[i] = determinant(matrices.as<double>() + i * size * size, size);
    return std::vector{flat_tensor(results)};
  };
  const Term matrices = x.cast(DType::Float64).reshape({product(x.dims(0, -2)), x.dim(-2), x.dim(-1)});
  return {call(n, {matrices}, {DType::Float64}, run)[0].reshape(x.dims(0, -2)).cast(x.dtype())};
}

constexpr Operator kProductOperators[] = {
    {"Det", 11, det},
    {"Gemm", 7, gemm},
    {"GroupedMatMul", 29, grouped_mat_mul},
    {"MatMul", 1, mat_mul},
};

}  // namespace

Term numpy_matmul(Term a, Term b) {
  Term y = matmul(a.rank() == 1 ? a.unsqueeze(0) : a, b.rank() == 1 ? b.unsqueeze(1) : b);
  if (a.rank() == 1) y = y.squeeze(-2);
  return b.rank() == 1 ? y.squeeze(-1) : y;
}

std::span<const Operator> product_operators() { return kProductOperators; }

}  // namespace ranvier::onnx
