// cuBLASLt has no epilogues for row-major results. A row-major matrix is its column-major transpose, so it is asked for
// result' = b' a', and its "A" is our b.
#include "cuda/steps/cublas_lt.h"

#include <cublasLt.h>

#include <unordered_map>

#include "base/dtype.h"
#include "cuda/library.h"

namespace ranvier::cuda {
namespace {

using kernels::Activation;

struct CublasTable {
  const Library& library = cuda::library(Component::CublasLt);
  RANVIER_IMPORT(cublasLtCreate);
  RANVIER_IMPORT(cublasLtDestroy);
  RANVIER_IMPORT(cublasLtGetStatusName);
  RANVIER_IMPORT(cublasLtMatmul);
  RANVIER_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  RANVIER_IMPORT(cublasLtMatmulDescCreate);
  RANVIER_IMPORT(cublasLtMatmulDescDestroy);
  RANVIER_IMPORT(cublasLtMatmulDescSetAttribute);
  RANVIER_IMPORT(cublasLtMatmulPreferenceCreate);
  RANVIER_IMPORT(cublasLtMatmulPreferenceDestroy);
  RANVIER_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  RANVIER_IMPORT(cublasLtMatrixLayoutCreate);
  RANVIER_IMPORT(cublasLtMatrixLayoutDestroy);
  RANVIER_IMPORT(cublasLtMatrixLayoutSetAttribute);
};

const CublasTable& cublas() {
  static const CublasTable table;
  return table;
}

void require_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLASLt failed with {}", cublas().cublasLtGetStatusName(status));
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

template <class Handle, class Create, class... Parameters>
Owned<Handle> create(Create make, cublasStatus_t (*destroy)(Handle), Parameters... parameters) {
  Handle handle = nullptr;
  require_cublas(make(&handle, parameters...));
  return {handle, destroy};
}

// Each attribute has its own size, which the library checks.
template <class Value, class Setter, class Handle, class Attribute>
void set(Setter setter, const Handle& handle, Attribute attribute, std::type_identity_t<Value> value) {
  require_cublas(setter(handle.get(), attribute, &value, sizeof(value)));
}

cudaDataType_t cublas_type(DType dtype) {
  switch (dtype) {
    case DType::Float16: return CUDA_R_16F;
    case DType::BFloat16: return CUDA_R_16BF;
    case DType::Float64: return CUDA_R_64F;
    default: return CUDA_R_32F;
  }
}

std::optional<cublasLtEpilogue_t> epilogue_of(const ProductProblem& problem) {
  const bool has_bias = problem.bias != nullptr;
  switch (problem.activation) {
    case Activation::None: return has_bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
    case Activation::Relu: return has_bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
    case Activation::GeluTanh: return has_bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
    default: return std::nullopt;
  }
}

Owned<cublasLtMatmulDesc_t> describe_operation(const ProductProblem& problem) {
  const bool is_double = problem.dtype == DType::Float64;
  const cublasComputeType_t compute = is_double             ? CUBLAS_COMPUTE_64F
                                      : problem.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                            : CUBLAS_COMPUTE_32F;
  auto operation = create(cublas().cublasLtMatmulDescCreate, cublas().cublasLtMatmulDescDestroy, compute,
                          is_double ? CUDA_R_64F : CUDA_R_32F);
  const auto setter = cublas().cublasLtMatmulDescSetAttribute;
  set<int32_t>(setter, operation, CUBLASLT_MATMUL_DESC_TRANSA, problem.b.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set<int32_t>(setter, operation, CUBLASLT_MATMUL_DESC_TRANSB, problem.a.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set<uint32_t>(setter, operation, CUBLASLT_MATMUL_DESC_EPILOGUE,
                epilogue_of(problem).value_or(CUBLASLT_EPILOGUE_DEFAULT));
  if (problem.bias != nullptr) set<const void*>(setter, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, problem.bias);
  return operation;
}

// A layout describes what is stored, before any transpose.
Owned<cublasLtMatrixLayout_t> describe_matrix(const ProductProblem& problem, const MatrixLayout& matrix, int64_t rows,
                                              int64_t columns) {
  auto layout =
      create(cublas().cublasLtMatrixLayoutCreate, cublas().cublasLtMatrixLayoutDestroy, cublas_type(problem.dtype),
             matrix.is_transposed ? rows : columns, matrix.is_transposed ? columns : rows, matrix.leading);
  if (problem.batches == 1) return layout;
  const auto setter = cublas().cublasLtMatrixLayoutSetAttribute;
  set<int32_t>(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(problem.batches));
  set<int64_t>(setter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
  return layout;
}

MatrixLayout result_layout(const ProductProblem& problem) {
  return {false, problem.columns, problem.rows * problem.columns, problem.result_alignment};
}

class CublasPlans final : public ProductPlans {
 public:
  CublasPlans(std::shared_ptr<cublasLtContext> handle, const ProductProblem& problem, size_t most_workspace)
      : handle_(std::move(handle)),
        is_double_(problem.dtype == DType::Float64),
        operation_(describe_operation(problem)),
        a_(describe_matrix(problem, problem.a, problem.rows, problem.depth)),
        b_(describe_matrix(problem, problem.b, problem.depth, problem.columns)),
        addend_(
            describe_matrix(problem, problem.addend.value_or(result_layout(problem)), problem.rows, problem.columns)),
        result_(describe_matrix(problem, result_layout(problem), problem.rows, problem.columns)) {
    const int64_t largest = std::max({problem.batches, problem.rows, problem.columns, problem.depth});
    if (epilogue_of(problem) && largest <= INT32_MAX) find_algorithms(problem, most_workspace);
  }

  size_t count() const override { return algorithms_.size(); }
  size_t workspace_bytes() const override { return workspace_bytes_; }

  void enqueue(size_t index, const ProductAddresses& at, CUstream_st* stream) override {
    static constexpr float kFloats[] = {0, 1};
    static constexpr double kDoubles[] = {0, 1};
    const auto factor = [&](bool is_one) -> const void* {
      if (is_double_) return &kDoubles[is_one ? 1 : 0];
      return &kFloats[is_one ? 1 : 0];
    };
    if (at.bias != nullptr) {
      set<const void*>(cublas().cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, at.bias);
    }
    require_cublas(cublas().cublasLtMatmul(
        handle_.get(), operation_.get(), factor(true), at.b, b_.get(), at.a, a_.get(), factor(at.addend != nullptr),
        at.addend != nullptr ? at.addend : at.result, addend_.get(), at.result, result_.get(), &algorithms_[index].algo,
        workspace_bytes_ > 0 ? at.workspace : nullptr, workspace_bytes_, stream));
  }

 private:
  void find_algorithms(const ProductProblem& problem, size_t most_workspace) {
    constexpr int kMostAlgorithms = 8;
    const auto preference = create(cublas().cublasLtMatmulPreferenceCreate, cublas().cublasLtMatmulPreferenceDestroy);
    const auto setter = cublas().cublasLtMatmulPreferenceSetAttribute;
    // The heuristic is to know the alignment of every row of every matrix.
    const auto align = [&](cublasLtMatmulPreferenceAttributes_t attribute, const MatrixLayout& matrix) {
      const int64_t strides = matrix.leading | (problem.batches > 1 ? matrix.batch_stride : 0);
      const auto multiples = static_cast<uint32_t>(matrix.alignment | strides * size_of(problem.dtype));
      set<uint32_t>(setter, preference, attribute, multiples & -multiples);
    };
    align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, problem.b);
    align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, problem.a);
    align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, problem.addend.value_or(result_layout(problem)));
    align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, result_layout(problem));
    set<uint64_t>(setter, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, most_workspace);
    // The parts of a split sum are never added in a 16-bit type.
    set<uint32_t>(setter, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                  CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);

    algorithms_.resize(kMostAlgorithms);
    int found = 0;
    const cublasStatus_t status = cublas().cublasLtMatmulAlgoGetHeuristic(
        handle_.get(), operation_.get(), b_.get(), a_.get(), addend_.get(), result_.get(), preference.get(),
        kMostAlgorithms, algorithms_.data(), &found);
    const bool is_refused = status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE ||
                            status == CUBLAS_STATUS_ARCH_MISMATCH;
    if (!is_refused) require_cublas(status);
    algorithms_.resize(is_refused ? 0 : found);
    std::erase_if(algorithms_, [](const auto& algorithm) { return algorithm.state != CUBLAS_STATUS_SUCCESS; });
    for (const auto& algorithm : algorithms_) workspace_bytes_ = std::max(workspace_bytes_, algorithm.workspaceSize);
  }

  std::shared_ptr<cublasLtContext> handle_;
  bool is_double_;
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> a_;
  Owned<cublasLtMatrixLayout_t> b_;
  Owned<cublasLtMatrixLayout_t> addend_;
  Owned<cublasLtMatrixLayout_t> result_;
  std::vector<cublasLtMatmulHeuristicResult_t> algorithms_;
  size_t workspace_bytes_ = 0;
};

struct CublasLocal final : ContextLocal {
  static constexpr size_t kRemembered = 1024;

  std::shared_ptr<cublasLtContext> handle = create(cublas().cublasLtCreate, cublas().cublasLtDestroy);
  std::unordered_map<std::string, std::shared_ptr<ProductPlans>> plans;
};

std::string key_of(const MatrixLayout& matrix) {
  return fmt::format("{}{}/{}@{}", matrix.is_transposed ? "T" : "N", matrix.leading, matrix.batch_stride,
                     matrix.alignment);
}

}  // namespace

std::optional<MatrixLayout> matrix_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride,
                                          int64_t batch_stride, int alignment) {
  if (batch_stride < 0 || std::max(row_stride, column_stride) > INT32_MAX) return std::nullopt;
  if ((columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns)) {
    return MatrixLayout{false, rows == 1 ? columns : row_stride, batch_stride, alignment};
  }
  if ((rows == 1 || row_stride == 1) && (columns == 1 || column_stride >= rows)) {
    return MatrixLayout{true, columns == 1 ? rows : column_stride, batch_stride, alignment};
  }
  return std::nullopt;
}

std::string ProductProblem::key() const {
  return fmt::format("product {} {}x{}x{}x{} {} {} @{} addend={} bias={} activation={}",
                     allows_tf32 ? "tf32" : name_of(dtype), batches, rows, columns, depth, key_of(a), key_of(b),
                     result_alignment, addend ? key_of(*addend) : "none", bias != nullptr,
                     static_cast<int>(activation));
}

bool cublas_takes(DType dtype) { return is_float(dtype) && bits_of(dtype) >= 16; }

std::shared_ptr<ProductPlans> plan_product(Launch& launch, const ProductProblem& problem, const Hardware& hardware) {
  const auto make = []() -> std::unique_ptr<ContextLocal> { return std::make_unique<CublasLocal>(); };
  auto& local = static_cast<CublasLocal&>(launch.local(&cublas(), make));
  if (local.plans.size() == CublasLocal::kRemembered) local.plans.clear();
  std::shared_ptr<ProductPlans>& plans = local.plans[problem.key()];
  // As NVIDIA advises.
  const size_t most_workspace = (hardware.architecture >= 90 ? 32 : 4) << 20;
  if (!plans) plans = std::make_shared<CublasPlans>(local.handle, problem, most_workspace);
  return plans;
}

}  // namespace ranvier::cuda
