// Matrix products and attention.
#include <cmath>

#include "reference/kernels/kernel.h"

namespace ranvier::reference {
namespace {

IntSpan leading_axes(const Tensor& x) { return IntSpan(x.shape).first(x.rank() - 2); }
int64_t rows_of(const Tensor& x) { return x.shape[x.rank() - 2]; }

// How far apart the matrices of x lie, on each of the leading axes of `result`.
Extents matrix_strides(const Tensor& x, const Tensor& result) { return broadcast_strides(x.shape, result.rank()); }

// Sets `result` [n] to the product of `row` [k] and `matrix` [k, n].
template <class T>
void multiply_row(const T* row, const T* matrix, int64_t k, int64_t n, T* result) {
  std::fill_n(result, n, T{0});
  for (int64_t i = 0; i < k; ++i) {
    for (int64_t j = 0; j < n; ++j) result[j] += row[i] * matrix[i * n + j];
  }
}

}  // namespace

void run(const ir::MatMul& /*op*/, const Call& call) {
  const DType wide = widest_type(call.in(0).dtype);
  const WideOutput result(call.out(), wide);
  if (result.count() == 0) return;
  const Tensor a = converted(call.in(0), wide);
  const Tensor b = converted(call.in(1), wide);
  const int64_t k = a.shape.back();
  const int64_t n = b.shape.back();
  const Rows<2> matrices(leading_axes(result), matrix_strides(a, result), matrix_strides(b, result));
  with_summing_type(wide, [&]<class T>(T) {
    T* to = result.as<T>();
    matrices.for_each_element([&](const Rows<2>::Offsets& at) {
      for (int64_t row = 0; row < rows_of(a); ++row, to += n) {
        multiply_row(a.as<T>() + at[0] + row * k, b.as<T>() + at[1], k, n, to);
      }
    });
  });
  result.store();
}

void run(const ir::Attention& op, const Call& call) {
  const WideOutput result(call.out(), DType::Float64);
  if (result.count() == 0) return;
  const Tensor q = converted(call.in(0), DType::Float64);
  const Tensor k = converted(call.in(1), DType::Float64);
  const Tensor v = converted(call.in(2), DType::Float64);
  const Tensor mask =
      call.input_count() == 4 ? converted(call.in(3), DType::Float64) : Tensor::zeros(DType::Float64, {});
  const Extents mask_strides = matrix_strides(mask, result);
  const int64_t depth = q.shape.back();
  const int64_t keys = rows_of(k);
  const Tensor room = Tensor::allocate(DType::Float64, {keys});
  const std::span weights(room.as<double>(), keys);
  auto* to = result.as<double>();
  const Rows<4> heads(leading_axes(result), matrix_strides(q, result), matrix_strides(k, result),
                      matrix_strides(v, result), mask_strides);
  heads.for_each_element([&](const Rows<4>::Offsets& at) {
    for (int64_t row = 0; row < rows_of(q); ++row, to += v.shape.back()) {
      const double* query = q.as<double>() + at[0] + row * depth;
      const double* bias = mask.as<double>() + at[3] + row * mask_strides[result.rank() - 2];
      for (int64_t key = 0; key < keys; ++key) {
        multiply_row(query, k.as<double>() + at[1] + key * depth, depth, 1, &weights[key]);
        weights[key] = weights[key] * op.scale + bias[key * mask_strides.back()];
        // A large mask, such as -1e9, swallows the score in float32, and must do so here.
        if (call.in(0).dtype != DType::Float64) weights[key] = static_cast<float>(weights[key]);
      }
      softmax_in_place(weights.data(), keys, 1, false);
      for (double& weight : weights) {
        if (op.zero_nan_rows && std::isnan(weight)) weight = 0;
      }
      multiply_row(weights.data(), v.as<double>() + at[2], keys, v.shape.back(), to);
    }
  });
  result.store();
}

}  // namespace ranvier::reference
