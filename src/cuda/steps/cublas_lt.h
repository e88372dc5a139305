// Products by cuBLASLt.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cuda/kernels/arguments.h"
#include "cuda/step.h"

namespace ranvier::cuda {

// A batch of matrices with a stride of 1 on one axis.
struct MatrixLayout {
  bool is_transposed = false;  // the stride of 1 leads from row to row
  int64_t leading = 0;         // the other stride
  int64_t batch_stride = 0;
  int alignment = 0;  // of the first element, in bytes
};

// Nothing where the strides do not suit cuBLASLt.
std::optional<MatrixLayout> matrix_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride,
                                          int64_t batch_stride, int alignment);

// result [rows, columns] = activation(a [rows, depth] b [depth, columns] + addend + bias), where the result is dense.
struct ProductProblem {
  DType dtype = DType::Undefined;
  bool allows_tf32 = false;
  int64_t batches = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  MatrixLayout a;
  MatrixLayout b;
  int result_alignment = 0;
  std::optional<MatrixLayout> addend;  // not transposed
  const std::byte* bias = nullptr;     // any with the same alignment may be given to `enqueue`
  kernels::Activation activation = kernels::Activation::None;

  std::string key() const;
};

struct ProductAddresses {
  const std::byte* a;
  const std::byte* b;
  const std::byte* addend;
  const std::byte* bias;
  std::byte* result;
  std::byte* workspace;
};

// The algorithms that cuBLASLt proposes for one problem, best guess first. There may be none.
class ProductPlans {
 public:
  virtual ~ProductPlans() = default;
  virtual size_t count() const = 0;
  virtual size_t workspace_bytes() const = 0;
  virtual void enqueue(size_t index, const ProductAddresses& addresses, CUstream_st* stream) = 0;
};

bool cublas_takes(DType dtype);

// They belong to the launch's context, which remembers those of recent problems.
std::shared_ptr<ProductPlans> plan_product(Launch& launch, const ProductProblem& problem, const Hardware& hardware);

}  // namespace ranvier::cuda
