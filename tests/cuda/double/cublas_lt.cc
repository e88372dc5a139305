// cuBLASLt's double. The descriptors are the real library's, which checks the size of each attribute but no value. The
// heuristic and the product are written here from NVIDIA's manual, and refuse what it rules out.
#include <cublasLt.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "cuda/double/double.h"
#include "cuda/double/vendor.h"

struct cublasLtContext {};

namespace ranvier::cuda_double {
namespace {

#define RANVIER_CUBLAS(name) RANVIER_VENDOR("libcublasLt.so.13", name)

template <class Value, class Getter, class Handle, class Attribute>
Value attribute_of(Getter getter, Handle handle, Attribute attribute) {
  Value value{};
  size_t written = 0;
  if (getter(handle, attribute, &value, sizeof(value), &written) != CUBLAS_STATUS_SUCCESS) {
    violation(fmt::format("cuBLASLt cannot read attribute {}", static_cast<int>(attribute)));
  }
  return value;
}

// Column-major, as it is stored.
struct Matrix {
  explicit Matrix(cublasLtMatrixLayout_t layout) {
    const auto get = RANVIER_CUBLAS(cublasLtMatrixLayoutGetAttribute);
    type = attribute_of<uint32_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_TYPE);
    rows = attribute_of<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_ROWS);
    columns = attribute_of<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_COLS);
    leading = attribute_of<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_LD);
    batches = attribute_of<int32_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
    batch_stride = attribute_of<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
    if (attribute_of<int32_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_ORDER) != CUBLASLT_ORDER_COL) {
      violation("cuBLASLt has no epilogues for matrices that are not column-major");
    }
    if (rows < 1 || columns < 1 || leading < rows || batches < 1 || batch_stride < 0) {
      violation(fmt::format("cuBLASLt got {} matrices of {}x{} with strides {} and {}", batches, rows, columns, leading,
                            batch_stride));
    }
  }

  int64_t at(int64_t batch, int64_t row, int64_t column) const { return batch * batch_stride + column * leading + row; }
  int64_t extent() const { return at(batches - 1, rows - 1, columns - 1) + 1; }

  uint32_t type;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int64_t batches;
  int64_t batch_stride;
};

struct Product {
  Product(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a_layout, cublasLtMatrixLayout_t b_layout,
          cublasLtMatrixLayout_t c_layout, cublasLtMatrixLayout_t d_layout)
      : a(a_layout), b(b_layout), c(c_layout), d(d_layout) {
    const auto get = RANVIER_CUBLAS(cublasLtMatmulDescGetAttribute);
    compute = attribute_of<int32_t>(get, operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
    transposes_a = attribute_of<int32_t>(get, operation, CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T;
    transposes_b = attribute_of<int32_t>(get, operation, CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_T;
    epilogue = attribute_of<uint32_t>(get, operation, CUBLASLT_MATMUL_DESC_EPILOGUE);
    bias = attribute_of<const void*>(get, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
    depth = transposes_a ? a.rows : a.columns;
    const auto scale = attribute_of<int32_t>(get, operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE);
    const bool computes_rightly = d.type == CUDA_R_64F
                                      ? compute == CUBLAS_COMPUTE_64F && scale == CUDA_R_64F
                                      : scale == CUDA_R_32F && (compute == CUBLAS_COMPUTE_32F || is_tf32());
    const auto is_like_d = [&](const Matrix& other) { return other.type == d.type && other.batches == d.batches; };
    if (!computes_rightly || !is_like_d(a) || !is_like_d(b) || !is_like_d(c))
      violation("cuBLASLt's types or batches disagree");
    if ((transposes_a ? a.columns : a.rows) != d.rows || (transposes_b ? b.rows : b.columns) != d.columns ||
        (transposes_b ? b.columns : b.rows) != depth || c.rows != d.rows || c.columns != d.columns) {
      violation("the shapes of cuBLASLt's matrices disagree");
    }
    if (has(CUBLASLT_EPILOGUE_BIAS) != (bias != nullptr)) violation("cuBLASLt's bias and its epilogue disagree");
  }

  bool is_tf32() const { return compute == CUBLAS_COMPUTE_32F_FAST_TF32 && d.type == CUDA_R_32F; }
  bool has(cublasLtEpilogue_t part) const { return (epilogue & part) != 0; }
  Number number() const {
    if (d.type == CUDA_R_16F || d.type == CUDA_R_16BF) return d.type == CUDA_R_16F ? Number::Float16 : Number::BFloat16;
    return d.type == CUDA_R_64F ? Number::Float64 : Number::Float32;
  }

  double activate(double x) const {
    if (has(CUBLASLT_EPILOGUE_RELU)) return std::max(x, 0.0);
    if (!has(CUBLASLT_EPILOGUE_GELU)) return x;
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }

  Matrix a, b, c, d;
  int32_t compute;
  bool transposes_a;
  bool transposes_b;
  uint32_t epilogue;
  const void* bias;
  int64_t depth;
};

// What an algorithm remembers of the preferences that it was found for.
enum AlgorithmField { kAlignmentOfA, kAlignmentOfB, kAlignmentOfC, kAlignmentOfD, kWorkspaceBytes };

void multiply(const Product& p, const cublasLtMatmulAlgo_t& algorithm, double alpha, double beta, const void* a_data,
              const void* b_data, const void* c_data, void* d_data) {
  const auto numbers = [&](Number type, const Matrix& matrix, const void* data, AlgorithmField field,
                           const char* what) {
    return Numbers(type, data, matrix.extent(), static_cast<int64_t>(algorithm.data[field]), what);
  };
  const Number factors = p.is_tf32() ? Number::Tf32 : p.number();
  const Numbers a = numbers(factors, p.a, a_data, kAlignmentOfA, "cuBLASLt's A");
  const Numbers b = numbers(factors, p.b, b_data, kAlignmentOfB, "cuBLASLt's B");
  const Numbers c = numbers(p.number(), p.c, c_data, kAlignmentOfC, "cuBLASLt's C");
  const Numbers d = numbers(p.number(), p.d, d_data, kAlignmentOfD, "cuBLASLt's D");
  const Numbers bias = p.bias != nullptr ? Numbers(p.number(), p.bias, p.d.rows, 16, "cuBLASLt's bias") : d;
  std::vector<double> left(p.d.rows * p.depth);
  std::vector<double> right(p.depth);
  for (int64_t batch = 0; batch < p.d.batches; ++batch) {
    for (int64_t i = 0; i < p.d.rows; ++i) {
      for (int64_t k = 0; k < p.depth; ++k)
        left[i * p.depth + k] = a.get(p.transposes_a ? p.a.at(batch, k, i) : p.a.at(batch, i, k));
    }
    for (int64_t j = 0; j < p.d.columns; ++j) {
      for (int64_t k = 0; k < p.depth; ++k)
        right[k] = b.get(p.transposes_b ? p.b.at(batch, j, k) : p.b.at(batch, k, j));
      for (int64_t i = 0; i < p.d.rows; ++i) {
        double sum = alpha * dot(&left[i * p.depth], right.data(), p.depth);
        if (beta != 0) sum += beta * c.get(p.c.at(batch, i, j));
        d.set(p.d.at(batch, i, j), p.activate(sum + (p.bias != nullptr ? bias.get(i) : 0)));
      }
    }
  }
}

}  // namespace

RANVIER_DOUBLE_EXPORT size_t cublasLtGetVersion() { return CUBLAS_VERSION; }

RANVIER_DOUBLE_EXPORT cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  require_context("cublasLtCreate");
  *handle = new cublasLtContext;
  return CUBLAS_STATUS_SUCCESS;
}

RANVIER_DOUBLE_EXPORT cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  require_context("cublasLtDestroy");
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

// It proposes two algorithms, of which the second needs a workspace, and none for an epilogue in float64.
RANVIER_DOUBLE_EXPORT cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
    cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d, cublasLtMatmulPreference_t preference, int most,
    cublasLtMatmulHeuristicResult_t results[], int* count) {
  require_context("cublasLtMatmulAlgoGetHeuristic");
  const Product product(operation, a, b, c, d);
  if (product.d.type == CUDA_R_64F && product.epilogue != CUBLASLT_EPILOGUE_DEFAULT) return CUBLAS_STATUS_NOT_SUPPORTED;
  const auto get = RANVIER_CUBLAS(cublasLtMatmulPreferenceGetAttribute);
  const uint64_t workspace =
      std::min<uint64_t>(attribute_of<uint64_t>(get, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES), 4096);
  *count = std::min(most, 2);
  for (int i = 0; i < *count; ++i) {
    results[i] = {
        .algo = {{attribute_of<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
                  attribute_of<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES),
                  attribute_of<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES),
                  attribute_of<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES), i * workspace}},
        .workspaceSize = i * workspace};
  }
  return CUBLAS_STATUS_SUCCESS;
}

RANVIER_DOUBLE_EXPORT cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                                                    const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                                                    const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                                                    const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                                                    cublasLtMatrixLayout_t d_layout,
                                                    const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                                                    size_t workspace_bytes, cudaStream_t stream) {
  require_context("cublasLtMatmul");
  const Product product(operation, a_layout, b_layout, c_layout, d_layout);
  if (algorithm->data[kWorkspaceBytes] > workspace_bytes)
    violation("cuBLASLt's workspace is too small for its algorithm");
  count_call("cuBLASLt products");
  const auto factor = [&](const void* value) {
    return product.d.type == CUDA_R_64F ? *static_cast<const double*>(value) : *static_cast<const float*>(value);
  };
  enqueue(stream, "cublasLtMatmul", [=, algorithm = *algorithm, alpha = factor(alpha), beta = factor(beta)] {
    use_workspace(workspace, workspace_bytes);
    multiply(product, algorithm, alpha, beta, a, b, c, d);
  });
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments bring their own
#define RANVIER_PASS_ON(name, parameters, arguments) \
  RANVIER_DOUBLE_EXPORT cublasStatus_t name parameters { return RANVIER_CUBLAS(name) arguments; }
// NOLINTEND(bugprone-macro-parentheses)

RANVIER_PASS_ON(cublasLtMatmulDescCreate,
                (cublasLtMatmulDesc_t * made, cublasComputeType_t compute, cudaDataType_t scale),
                (made, compute, scale))
RANVIER_PASS_ON(cublasLtMatmulDescDestroy, (cublasLtMatmulDesc_t self), (self))
RANVIER_PASS_ON(cublasLtMatmulDescSetAttribute,
                (cublasLtMatmulDesc_t self, cublasLtMatmulDescAttributes_t name, const void* value, size_t bytes),
                (self, name, value, bytes))
RANVIER_PASS_ON(cublasLtMatmulPreferenceCreate, (cublasLtMatmulPreference_t * made), (made))
RANVIER_PASS_ON(cublasLtMatmulPreferenceDestroy, (cublasLtMatmulPreference_t self), (self))
RANVIER_PASS_ON(cublasLtMatmulPreferenceSetAttribute,
                (cublasLtMatmulPreference_t self, cublasLtMatmulPreferenceAttributes_t name, const void* value,
                 size_t bytes),
                (self, name, value, bytes))
RANVIER_PASS_ON(cublasLtMatrixLayoutCreate,
                (cublasLtMatrixLayout_t * made, cudaDataType type, uint64_t rows, uint64_t columns, int64_t leading),
                (made, type, rows, columns, leading))
RANVIER_PASS_ON(cublasLtMatrixLayoutDestroy, (cublasLtMatrixLayout_t self), (self))
RANVIER_PASS_ON(cublasLtMatrixLayoutSetAttribute,
                (cublasLtMatrixLayout_t self, cublasLtMatrixLayoutAttribute_t name, const void* value, size_t bytes),
                (self, name, value, bytes))

RANVIER_DOUBLE_EXPORT const char* cublasLtGetStatusName(cublasStatus_t status) {
  return RANVIER_CUBLAS(cublasLtGetStatusName)(status);
}

}  // namespace ranvier::cuda_double
