#include "cuda/steps/finish.h"

#include <cstring>

#include "cuda/steps/spaces.h"

namespace ranvier::cuda {
namespace {

using ir::Fn;
using kernels::Activation;

constexpr std::pair<Fn, Activation> kActivations[] = {
    {Fn::Relu, Activation::Relu},         {Fn::Clip, Activation::Clip},           {Fn::Sigmoid, Activation::Sigmoid},
    {Fn::Tanh, Activation::Tanh},         {Fn::Silu, Activation::Silu},           {Fn::Gelu, Activation::Gelu},
    {Fn::GeluTanh, Activation::GeluTanh}, {Fn::HardSwish, Activation::HardSwish},
};

Tensor for_each_column(const Tensor& bias, int64_t columns) {
  if (bias.count() == columns) return bias;
  Tensor repeated = Tensor::allocate(bias.dtype, {columns});
  for (int64_t i = 0; i < columns; ++i) std::memcpy(repeated.data + i * bias.bytes(), bias.data, bias.bytes());
  return repeated;
}

}  // namespace

std::vector<Fn> finished_activations(DType dtype) {
  std::vector<Fn> functions;
  for (const auto& [function, activation] : kActivations) {
    if (is_float(dtype) && bits_of(dtype) >= 16) functions.push_back(function);
  }
  return functions;
}

Finisher::Finisher(const StepSource& source)
    : has_addend_(source.epilogue.has_addend), low_(source.epilogue.low), high_(source.epilogue.high) {
  if (source.epilogue.bias != nullptr) {
    const Tensor bias = source.constants(*source.epilogue.bias);
    bias_ = source.workshop.upload(for_each_column(bias, source.node.output()->dim(-1).constant()));
  }
  for (const auto& [function, activation] : kActivations) {
    if (source.epilogue.activation == function) activation_ = activation;
  }
  if (is_empty()) return;
  in_place_ = &instantiate(source.workshop, "finish.cuh", "finish_in_place", "FinishArguments",
                           std::string(type_name(source.dtype())));
}

kernels::Finish Finisher::arguments(const Launch& launch) const {
  kernels::Finish finish{output_of(launch), bias(), {}, launch.outputs[0].dim(-1), activation_, low_, high_};
  if (const runtime::Operand* operand = addend(launch)) {
    finish.addend = pointer_to(launch.address(*operand));
    finish.addend_rows = space_of<1>(leading(operand->shape, 1), {operand->strides});
  }
  return finish;
}

void Finisher::enqueue(Launch& launch) const {
  if (is_empty()) return;
  const runtime::Operand& result = launch.outputs[0];
  const int64_t packs_per_row = divide_up(result.dim(-1), pack_width(result.dtype));
  const int64_t packs = element_count(leading(result.shape, 1)) * packs_per_row;
  launch_kernel(launch, *in_place_, threads_for(packs),
                kernels::FinishArguments{packs, divisor_of(packs_per_row), arguments(launch)});
}

}  // namespace ranvier::cuda
