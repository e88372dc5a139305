// Convolutions and their transposes.
#include "cuda/steps/copy.h"
#include "cuda/steps/cudnn.h"
#include "cuda/steps/spaces.h"
#include "cuda/steps/tuned.h"
#include "cuda/steps/window.h"
#include "reference/strided.h"

namespace ranvier::cuda {
namespace {

using kernels::Activation;
using runtime::Operand;

struct Convolution {
  explicit Convolution(const ir::Node& node)
      : is_transposed(node.op.is<ir::ConvTranspose>()),
        window(is_transposed ? node.op.as<ir::ConvTranspose>().window : node.op.as<ir::Conv>().window),
        groups(is_transposed ? node.op.as<ir::ConvTranspose>().groups : node.op.as<ir::Conv>().groups) {}

  bool is_transposed;
  ir::Window window;
  int64_t groups;
};

// A view of dense weights with one of their axes moved last.
struct MovedWeights {
  MovedWeights(IntSpan stored, int64_t axis) : shape(stored), strides(dense_strides(stored)) {
    std::rotate(shape.begin() + axis, shape.begin() + axis + 1, shape.end());
    std::rotate(strides.begin() + axis, strides.begin() + axis + 1, strides.end());
  }

  Extents shape;
  Extents strides;
};

runtime::DeviceMemory upload_moved(const StepSource& source, const Tensor& weights, int64_t axis) {
  const MovedWeights moved(weights.shape, axis);
  const Tensor packed = Tensor::allocate(weights.dtype, moved.shape);
  if (packed.count() > 0) {
    reference::copy_strided(packed.data, dense_strides(moved.shape), weights.data, moved.strides, moved.shape,
                            size_of(weights.dtype));
  }
  weights.evict();
  return source.workshop.upload(packed);
}

bool is_depthwise(const ir::Node& node) {
  const ir::Value& weights = *node.inputs[1];
  return node.op.is<ir::Conv>() && weights.is_constant && weights.dim(1) == 1 &&
         weights.dim(0) == node.op.as<ir::Conv>().groups;
}

// It does so little with each element that its epilogue matters more than any library's tiling.
std::unique_ptr<Step> compile_depthwise(const StepSource& source) {
  const Tensor weights = source.constants(*source.node.inputs[1]);
  const Ints kernel(weights.shape.begin() + 2, weights.shape.end());
  const ChannelKernels convolve(source.workshop, *source.node.inputs[0], "convolve_depthwise", "ConvArguments",
                                window_sizes(kernel));
  const auto enqueue = [convolve, kernel, window = Convolution(source.node).window, finisher = Finisher(source),
                        packed = upload_moved(source, weights, 0)](Launch& launch) {
    const int64_t width = convolve.width(launch);
    const kernels::ConvArguments arguments{.window = window_of(launch, window, kernel, width),
                                           .weights = pointer_to({packed.get()}),
                                           .finish = finisher.arguments(launch)};
    launch_kernel(launch, convolve.function(width), threads_for(arguments.window.packs), arguments);
  };
  return make_step({"conv.depthwise", enqueue});
}

// Every way takes the weights with their second axis last. Those that are not constant are copied so on each run.
class ConvStep final : public TunedStep {
 public:
  explicit ConvStep(const StepSource& source)
      : TunedStep(source),
        conv_(source.node),
        direct_(instantiate(source.workshop, "window.cuh", "convolve", "ConvArguments",
                            fmt::format("{}, {}, {}", type_name(source.dtype()), conv_.is_transposed,
                                        unknown_window_sizes(conv_.window.strides.size())))) {
    if (source.node.inputs[1]->is_constant) {
      const Tensor weights = source.constants(*source.node.inputs[1]);
      weights_shape_ = MovedWeights(weights.shape, 1).shape;
      packed_ = upload_moved(source, weights, 1);
    } else {
      copy_.emplace(source.workshop);
    }
  }

  std::unique_ptr<Kernel> clone() const override { return std::make_unique<ConvStep>(*this); }
  std::string_view name() const override { return conv_.is_transposed ? "conv_transpose" : "conv"; }

 private:
  IntSpan kernel() const { return IntSpan(weights_shape_).subspan(1, conv_.window.strides.size()); }

  const std::byte* weights(Launch& launch) const {
    if (!copy_) return packed_.get();
    const Operand& operand = launch.inputs[1];
    const MovedWeights moved(operand.shape, 1);
    std::byte* copy = launch.scratch() + weights_offset_;
    (*copy_)(launch, operand.dtype, moved.shape, {launch.address(operand), launch.alignment(operand), moved.strides},
             {{copy}, kernels::kPackBytes, dense_strides(moved.shape)});
    return copy;
  }

  void offer_ways(Launch& launch) override {
    const Operand& x = launch.inputs[0];
    if (copy_) {
      weights_shape_ = MovedWeights(launch.inputs[1].shape, 1).shape;
      weights_offset_ = take_scratch(byte_count(x.dtype, weights_shape_));
    }
    const kernels::Window window = window_of(launch, conv_.window, kernel(), 1);
    if (cublas_takes(x.dtype) && element_count(x.shape) > 0 && element_count(weights_shape_) > 0) {
      if (is_product(window)) offer_pointwise(launch);
      if (const std::optional<ConvProblem> problem = problem_of(launch, window)) offer_cudnn(launch, *problem);
    }
    if (!has_ways()) offer_generated([this](Launch& launch) { enqueue_direct(launch); });
  }

  bool is_product(const kernels::Window& window) const {
    return !conv_.is_transposed && conv_.groups == 1 &&
           std::all_of(window.axes, window.axes + kernel().size(), [](const kernels::WindowAxis& axis) {
             return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
           });
  }

  void offer_pointwise(Launch& launch) {
    const Operand& x = launch.inputs[0];
    const int64_t depth = x.dim(-1);
    offer_products(launch,
                   {.rows = element_count(leading(x.shape, 1)),
                    .columns = weights_shape_[0],
                    .depth = depth,
                    .a = {false, depth, 0, launch.alignment(x)},
                    .b = {true, depth, 0, kernels::kPackBytes}},
                   [this](Launch& launch) {
                     return std::pair<const std::byte*, const std::byte*>(launch.inputs[0].data(), weights(launch));
                   });
  }

  std::optional<ConvProblem> problem_of(const Launch& launch, const kernels::Window& window) const {
    const Operand& x = launch.inputs[0];
    const Operand& result = launch.outputs[0];
    if (kernel().size() > 3) return std::nullopt;
    ConvProblem problem{x.dtype,
                        allows_tf32_,
                        conv_.is_transposed,
                        {x.shape.begin(), x.shape.end()},
                        {weights_shape_.begin(), weights_shape_.end()},
                        {result.shape.begin(), result.shape.end()},
                        conv_.window.strides,
                        conv_.window.dilations};
    problem.alignment = std::min(launch.alignment(x), launch.alignment(result));
    for (const kernels::WindowAxis& axis : std::span(window.axes, kernel().size())) {
      // A transposed convolution may add elements at the end, as long as no further window fits them.
      if (axis.before < 0 || axis.after <= -axis.stride ||
          std::max({axis.before, axis.after, axis.stride, axis.dilation}) > INT32_MAX) {
        return std::nullopt;
      }
      problem.before.push_back(axis.before);
      // Padding that no window reaches may as well be symmetric, for which there are more engines.
      const int64_t padded = (conv_.is_transposed ? axis.stops.value : axis.size) + 2 * axis.before;
      const int64_t room = padded - (axis.kernel - 1) * axis.dilation - 1;
      const bool is_symmetric =
          room >= 0 && room / axis.stride + 1 == (conv_.is_transposed ? axis.size : axis.stops.value);
      problem.after.push_back(is_symmetric ? axis.before : std::max<int64_t>(axis.after, 0));
    }
    if (kernel().size() == 1) {
      for (Ints* sizes : {&problem.x, &problem.weights, &problem.result}) sizes->insert(sizes->begin() + 1, 1);
      for (Ints* steps : {&problem.strides, &problem.dilations}) steps->insert(steps->begin(), 1);
      for (Ints* padding : {&problem.before, &problem.after}) padding->insert(padding->begin(), 0);
    }
    return problem;
  }

  void offer_cudnn(Launch& launch, const ConvProblem& plain) {
    const Operand* addend = finisher_.addend(launch);
    const Activation activation = finisher_.activation();
    if (!plain.is_transposed && finisher_.bias() != nullptr && (addend == nullptr || is_dense(*addend)) &&
        (activation == Activation::None || activation == Activation::Relu)) {
      ConvProblem fused = plain;
      fused.has_bias = true;
      fused.has_addend = addend != nullptr;
      fused.has_relu = activation == Activation::Relu;
      if (addend != nullptr) fused.alignment = std::min(fused.alignment, launch.alignment(*addend));
      offer_engines(launch, fused);
    }
    // The fastest engines are not always among those that fuse.
    offer_engines(launch, plain);
  }

  static bool is_dense(const Operand& operand) {
    const kernels::Space<1> space = space_of<1>(operand.shape, {operand.strides});
    return space.rank == 0 || (space.rank == 1 && space.axes[0].strides[0] == 1);
  }

  void offer_engines(Launch& launch, const ConvProblem& problem) {
    const std::shared_ptr<ConvPlans> plans = plan_conv(launch, problem);
    offer_library(problem.key(), plans->count(), plans->workspace_bytes(),
                  [this, plans, is_fused = problem.has_bias](Launch& launch, size_t index, std::byte* workspace) {
                    const Operand* addend = is_fused ? finisher_.addend(launch) : nullptr;
                    plans->enqueue(index,
                                   {launch.inputs[0].data(), weights(launch), addend ? addend->data() : nullptr,
                                    is_fused ? finisher_.bias() : nullptr, launch.outputs[0].data(), workspace},
                                   launch.stream());
                    if (!is_fused) finisher_.enqueue(launch);
                  });
  }

  void enqueue_direct(Launch& launch) const {
    const int64_t last = weights_shape_.back();
    const int64_t first_stride = element_count(kernel()) * last;
    const kernels::ConvArguments arguments{window_of(launch, conv_.window, kernel(), 1),
                                           pointer_to({const_cast<std::byte*>(weights(launch))}),
                                           launch.inputs[0].dim(-1) / conv_.groups,
                                           divisor_of(launch.outputs[0].dim(-1) / conv_.groups),
                                           weights_shape_[0] / conv_.groups * first_stride,
                                           conv_.is_transposed ? 1 : first_stride,
                                           last,
                                           conv_.is_transposed ? first_stride : 1,
                                           finisher_.arguments(launch)};
    launch_kernel(launch, direct_, threads_for(arguments.window.packs), arguments);
  }

  Convolution conv_;
  const Function& direct_;
  Extents weights_shape_;
  runtime::DeviceMemory packed_;
  std::optional<Copier> copy_;
  size_t weights_offset_ = 0;
};

std::optional<plan::Support> support_conv(const ir::Node& node) {
  if (node.inputs[0]->rank() - 2 > kernels::kMostImageAxes) return std::nullopt;
  plan::Support support{
      {plan::Layout::Dense, node.inputs[1]->is_constant ? plan::Layout::Packed : plan::Layout::Dense}};
  if (node.output()->dim(-1).is_constant()) support.activations = finished_activations(node.output()->dtype());
  return support;
}

std::unique_ptr<Step> compile_conv(const StepSource& source) {
  return is_depthwise(source.node) ? compile_depthwise(source) : std::make_unique<ConvStep>(source);
}

}  // namespace

const StepKind kConvStep{support_conv, compile_conv};

}  // namespace ranvier::cuda
