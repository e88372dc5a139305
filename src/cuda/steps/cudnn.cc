#include "cuda/steps/cudnn.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "base/dtype.h"
#include "cuda/steps/cudnn_backend.h"

namespace ranvier::cuda {
namespace {

enum TensorId : int64_t { kX = 1, kWeights, kResult, kAddend, kBias, kFirstVirtual };

cudnnDataType_t cudnn_type(DType dtype) {
  switch (dtype) {
    case DType::Float16: return CUDNN_DATA_HALF;
    case DType::BFloat16: return CUDNN_DATA_BFLOAT16;
    case DType::Float64: return CUDNN_DATA_DOUBLE;
    default: return CUDNN_DATA_FLOAT;
  }
}

// The operations of a problem, in the order for which cuDNN has precompiled engines.
class ConvGraph {
 public:
  explicit ConvGraph(const ConvProblem& problem)
      : problem_(problem),
        compute_(problem.dtype == DType::Float64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT),
        left_(1 + (problem.has_addend ? 1 : 0) + (problem.has_bias ? 1 : 0) + (problem.has_relu ? 1 : 0)) {
    add_convolution();
    if (problem.has_addend) add_pointwise(CUDNN_POINTWISE_ADD, tensor(kAddend, problem.result));
    Ints bias(problem.result.size(), 1);
    bias.back() = problem.result.back();
    if (problem.has_bias) add_pointwise(CUDNN_POINTWISE_ADD, tensor(kBias, bias));
    if (problem.has_relu) add_pointwise(CUDNN_POINTWISE_RELU_FWD, std::nullopt);
  }

  // Nothing where cuDNN does not take it.
  std::optional<Descriptor> finalized(cudnnHandle_t handle) {
    if (!std::ranges::all_of(operations_, &Descriptor::try_finalize)) return std::nullopt;
    Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_).set(kGraphHandle, CUDNN_TYPE_HANDLE, handle);
    return graph.try_finalize() ? std::optional(graph) : std::nullopt;
  }

 private:
  // CUDNN_ATTR_OPERATIONGRAPH_HANDLE, which the newest headers deprecate and the older libraries need.
  static constexpr auto kGraphHandle = static_cast<cudnnBackendAttributeName_t>(800);

  // Dimensions are always in the order N, C, H, W, and the strides say that the channels are last.
  Descriptor tensor(int64_t id, const Ints& shape) const {
    const auto channels_second = [](IntSpan values) {
      Ints moved(values.begin(), values.end());
      std::rotate(moved.begin() + 1, moved.end() - 1, moved.end());
      return moved;
    };
    const bool is_virtual = id >= kFirstVirtual;
    return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, is_virtual ? compute_ : cudnn_type(problem_.dtype))
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, channels_second(shape))
        .set(CUDNN_ATTR_TENSOR_STRIDES, channels_second(dense_strides(shape)))
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{problem_.alignment})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
        .finalize();
  }

  const Descriptor& next_result() {
    --left_;
    return results_.emplace_back(tensor(left_ == 0 ? kResult : kFirstVirtual + left_, problem_.result));
  }

  void set_factor(Descriptor& operation, cudnnBackendAttributeName_t name, double value) const {
    if (compute_ == CUDNN_DATA_DOUBLE) {
      operation.set(name, CUDNN_TYPE_DOUBLE, value);
    } else {
      operation.set(name, CUDNN_TYPE_FLOAT, static_cast<float>(value));
    }
  }

  void add_convolution() {
    const Descriptor window =
        Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, compute_)
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t(problem_.strides.size()))
            .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, problem_.strides)
            .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, problem_.dilations)
            .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, problem_.before)
            .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, problem_.after)
            .finalize();
    const Descriptor x = tensor(kX, problem_.x);
    const Descriptor weights = tensor(kWeights, problem_.weights);
    if (problem_.is_transposed) {
      // It is the gradient of a convolution with respect to its input.
      Descriptor& operation = operations_.emplace_back(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR);
      operation.set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, window)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, x)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, weights)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, next_result());
      set_factor(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 1);
      set_factor(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, 0);
      return;
    }
    Descriptor& operation = operations_.emplace_back(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, x)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, weights)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, next_result());
    set_factor(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1);
    set_factor(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0);
  }

  void add_pointwise(cudnnPointwiseMode_t mode, const std::optional<Descriptor>& second) {
    const Descriptor function = Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                                    .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
                                    .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, compute_)
                                    .finalize();
    Descriptor& operation = operations_.emplace_back(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, results_.back());
    if (second) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *second);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, next_result());
  }

  const ConvProblem& problem_;
  cudnnDataType_t compute_;
  int left_;  // the operations still to be added
  std::vector<Descriptor> results_;
  std::vector<Descriptor> operations_;
};

bool is_acceptable(const Descriptor& configuration, const ConvProblem& problem) {
  const std::vector<Descriptor> engines =
      configuration.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
  if (engines.empty()) return false;
  const auto behaviors = engines[0].values<cudnnBackendBehaviorNote_t>(
      CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  if (std::ranges::count(behaviors, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0) return false;
  const auto notes = engines[0].values<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  return std::ranges::none_of(notes, [&](cudnnBackendNumericalNote_t note) {
    // Tensor cores round float32 to TF32.
    const bool is_tf32 = note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && problem.dtype == DType::Float32;
    return (is_tf32 && !problem.allows_tf32) || note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION || note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
  });
}

std::optional<size_t> size_in(const Descriptor& descriptor, cudnnBackendAttributeName_t name) {
  const std::vector<int64_t> values = descriptor.values<int64_t>(name, CUDNN_TYPE_INT64, 1);
  return values.empty() ? std::nullopt : std::optional<size_t>(values[0]);
}

class CudnnPlans final : public ConvPlans {
 public:
  CudnnPlans(std::shared_ptr<cudnnContext> handle, const ConvProblem& problem) : handle_(std::move(handle)) {
    const std::optional<Descriptor> graph = ConvGraph(problem).finalized(handle_.get());
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      if (graph && engines_.empty()) find_engines(*graph, mode, problem);
    }
  }

  size_t count() const override { return engines_.size(); }
  size_t workspace_bytes() const override { return workspace_bytes_; }

  void enqueue(size_t index, const ConvAddresses& at, CUstream_st* stream) override {
    Engine& engine = engines_[index];
    if (!make_plan(engine) || size_in(*engine.plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) > workspace_bytes_) {
      fail("cuDNN has no plan for an engine that it proposed");
    }
    const std::pair<TensorId, const void*> tensors[] = {
        {kX, at.x}, {kWeights, at.weights}, {kResult, at.result}, {kAddend, at.addend}, {kBias, at.bias}};
    Ints ids;
    std::vector<const void*> addresses;
    for (const auto& [id, address] : tensors) {
      if (address == nullptr) continue;
      ids.push_back(id);
      addresses.push_back(address);
    }
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses.size(), addresses.data())
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace_bytes_ > 0 ? at.workspace : nullptr)
        .finalize();
    require_cudnn(cudnn().cudnnSetStream(handle_.get(), stream));
    require_cudnn(cudnn().cudnnBackendExecute(handle_.get(), engine.plan->get(), pack.get()));
  }

 private:
  struct Engine {
    Descriptor configuration;
    std::optional<Descriptor> plan;  // made on first use, which for most is never
  };

  // CUDNN_ATTR_EXECUTION_PLAN_HANDLE, which the newest headers deprecate and the older libraries need.
  static constexpr auto kPlanHandle = static_cast<cudnnBackendAttributeName_t>(400);

  bool make_plan(Engine& engine) const {
    if (engine.plan) return true;
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(kPlanHandle, CUDNN_TYPE_HANDLE, handle_.get())
        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine.configuration);
    if (plan.try_finalize()) engine.plan = plan;
    return engine.plan.has_value();
  }

  void find_engines(const Descriptor& graph, cudnnBackendHeurMode_t mode, const ConvProblem& problem) {
    constexpr int64_t kMostProposals = 64;
    constexpr size_t kMostEngines = 5;
    // Room for copies of the tensors in another layout, but not for an image that is unrolled.
    const size_t most_workspace =
        (size_t{32} << 20) + 2 * (byte_count(problem.dtype, problem.x) + byte_count(problem.dtype, problem.result) +
                                  byte_count(problem.dtype, problem.weights));
    Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (!heuristic.try_finalize()) return;
    for (const Descriptor& configuration :
         heuristic.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostProposals)) {
      if (engines_.size() == kMostEngines) break;
      if (!is_acceptable(configuration, problem)) continue;
      Engine engine{configuration};
      std::optional<size_t> workspace = size_in(configuration, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE);
      if (engines_.empty() || !workspace) {
        workspace = make_plan(engine) ? size_in(*engine.plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) : std::nullopt;
      }
      if (!workspace || *workspace > most_workspace) continue;
      workspace_bytes_ = std::max(workspace_bytes_, *workspace);
      engines_.push_back(std::move(engine));
    }
  }

  std::shared_ptr<cudnnContext> handle_;
  std::vector<Engine> engines_;
  size_t workspace_bytes_ = 0;
};

struct CudnnLocal final : ContextLocal {
  static constexpr size_t kRemembered = 1024;

  CudnnLocal() {
    cudnnHandle_t made = nullptr;
    require_cudnn(cudnn().cudnnCreate(&made));
    handle.reset(made, cudnn().cudnnDestroy);
  }

  std::shared_ptr<cudnnContext> handle;
  std::unordered_map<std::string, std::shared_ptr<ConvPlans>> plans;
};

}  // namespace

std::string ConvProblem::key() const {
  std::string text = fmt::format("conv{} {} @{} addend={} bias={} relu={}", is_transposed ? "_transpose" : "",
                                 allows_tf32 ? "tf32" : name_of(dtype), alignment, has_addend, has_bias, has_relu);
  for (const Ints* sizes : {&x, &weights, &result, &strides, &dilations, &before, &after})
    text += to_string(IntSpan(*sizes));
  return text;
}

std::shared_ptr<ConvPlans> plan_conv(Launch& launch, const ConvProblem& problem) {
  const auto make = []() -> std::unique_ptr<ContextLocal> { return std::make_unique<CudnnLocal>(); };
  auto& local = static_cast<CudnnLocal&>(launch.local(&cudnn(), make));
  if (local.plans.size() == CudnnLocal::kRemembered) local.plans.clear();
  std::shared_ptr<ConvPlans>& plans = local.plans[problem.key()];
  if (!plans) plans = std::make_shared<CudnnPlans>(local.handle, problem);
  return plans;
}

}  // namespace ranvier::cuda
