#include "onnx/ops/product.h"

#include <cmath>

#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Terms mat_mul(const Node& n) { return {numpy_matmul(n.input(0, 1), n.input(1, 1))}; }

Terms gemm(const Node& n) {
  const auto operand = [&](size_t index, const char* transposed) {
    const Term x = n.input(index, 2, 2);
    return n.flag(transposed) ? x.transpose({1, 0}) : x;
  };
  const Term a = operand(0, "transA");
  const double alpha = n.real("alpha", 1);
  const double beta = n.real("beta", 1);
  const bool is_fractional = is_integer(a.dtype()) && (alpha != std::floor(alpha) || beta != std::floor(beta));
  const DType sum_type = is_fractional ? DType::Float64 : a.dtype();
  const Term y = matmul(a, operand(1, "transB")).cast(sum_type) * alpha;
  if (!n.has(2) || beta == 0) return {y.cast(a.dtype())};
  const Term bias = is_fractional ? n.input(2, 0, 2).cast(sum_type) : n.input(2, 0, 2);
  return {n.shaped(y + bias * beta, y.shape(), "the sum with C").cast(a.dtype())};
}

constexpr Operator kOperators[] = {
    {"Gemm", 7, gemm},
    {"MatMul", 1, mat_mul},
};

}  // namespace

Term numpy_matmul(Term a, Term b) {
  Term y = matmul(a.rank() == 1 ? a.unsqueeze(0) : a, b.rank() == 1 ? b.unsqueeze(1) : b);
  if (a.rank() == 1) y = y.squeeze(-2);
  return b.rank() == 1 ? y.squeeze(-1) : y;
}

std::span<const Operator> product_operators() { return kOperators; }

}  // namespace ranvier::onnx
