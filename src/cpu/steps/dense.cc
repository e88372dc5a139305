#include "cpu/steps/dense.h"

namespace ranvier::cpu {

bool is_all_float32(const ir::Node& node) {
  return node.output()->dtype() == DType::Float32 &&
         std::all_of(node.inputs.begin(), node.inputs.end(),
                     [](const ir::Value* input) { return input->dtype() == DType::Float32; });
}

std::vector<ir::Fn> fused_activations() {
  using enum ir::Fn;
  return {Relu, Clip, Sigmoid, Tanh, Silu, Gelu, GeluTanh, HardSwish};
}

CompiledEpilogue::CompiledEpilogue(const StepSource& source) : has_addend_(source.epilogue.has_addend) {
  const plan::Epilogue& epilogue = source.epilogue;
  if (epilogue.bias) {
    const Tensor bias = source.constants(*epilogue.bias);
    bias_ = std::make_shared<HostMemory>((bias.count() + Finish::kBiasPadding) * sizeof(float));
    auto* padded = reinterpret_cast<float*>(bias_->data());
    const bool uniform = bias.count() == 1;
    std::fill_n(std::copy_n(bias.as<float>(), bias.count(), padded), Finish::kBiasPadding,
                uniform ? *bias.as<float>() : 0);
    finish_.bias = padded;
    finish_.bias_stride = uniform ? 0 : 1;
  }
  if (epilogue.activation == ir::Fn::Relu) {
    finish_.clamps = true;
    finish_.low = 0;
  } else if (epilogue.activation == ir::Fn::Clip) {
    finish_.clamps = true;
    finish_.low = static_cast<float>(epilogue.low);
    finish_.high = static_cast<float>(epilogue.high);
  } else if (epilogue.activation) {
    finish_.activation = activation_for(*epilogue.activation);
  }
}

ImageStrides CompiledEpilogue::addend_strides(const runtime::Launch& launch) const {
  return has_addend_ ? strides_of(*addend(launch)) : ImageStrides{};
}

void Workspace::reserve(runtime::Launch& launch, int64_t shared_floats, int64_t floats_each, int workers) {
  constexpr int64_t kLinePair = 32;  // floats that a processor fetches together, and two threads must not share
  shared_ = round_up(shared_floats, kLinePair);
  each_ = round_up(floats_each, kLinePair);
  launch.reserve_scratch((shared_ + each_ * workers) * sizeof(float));
}

WindowAxes window_axes(const ir::Window& window, IntSpan kernel, const runtime::Launch& launch) {
  WindowAxes axes;
  for (int i = 0; i < std::ssize(kernel); ++i) {
    axes[kSpatialAxes - kernel.size() + i] = {.input = launch.inputs[0].dim(i + 1),
                                              .output = launch.outputs[0].dim(i + 1),
                                              .kernel = kernel[i],
                                              .stride = window.strides[i],
                                              .dilation = window.dilations[i],
                                              .before = launch.size(window.before[i]),
                                              .after = launch.size(window.after[i])};
  }
  return axes;
}

ImageStrides strides_of(const runtime::Operand& image) {
  ImageStrides strides{image.stride(0), {}, image.dim(-1) == 1 ? 1 : image.stride(-1)};
  std::copy_backward(image.strides.begin() + 1, image.strides.end() - 1, strides.spatial.end());
  return strides;
}

}  // namespace ranvier::cpu
