#pragma once

#include "cuda/steps/generated.h"
#include "cuda/steps/kinds.h"

namespace ranvier::cuda {

// The activations that a generated kernel applies, to a result of this type. There are none for integers.
std::vector<ir::Fn> finished_activations(DType dtype);

// The epilogue of a product or convolution.
class Finisher {
 public:
  explicit Finisher(const StepSource& source);

  // With an element for each column, or null.
  const std::byte* bias() const { return bias_.get(); }
  const runtime::Operand* addend(const Launch& launch) const { return has_addend_ ? &launch.inputs.back() : nullptr; }
  kernels::Activation activation() const { return activation_; }
  bool is_empty() const { return !bias_ && !has_addend_ && activation_ == kernels::Activation::None; }

  // For a generated kernel.
  kernels::Finish arguments(const Launch& launch) const;
  // Applies it to what a library has left in the step's output.
  void enqueue(Launch& launch) const;

 private:
  runtime::DeviceMemory bias_;
  bool has_addend_;
  kernels::Activation activation_ = kernels::Activation::None;
  double low_;
  double high_;
  const Function* in_place_ = nullptr;
};

}  // namespace ranvier::cuda
