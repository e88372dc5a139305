// The float32 kernels of products, windows and normalisation, and what they have in common.
#pragma once

#include <vector>

#include "cpu/kernels/finish.h"
#include "cpu/kernels/window.h"
#include "cpu/steps/step.h"

namespace ranvier::cpu {

extern const StepKind kMatMulStep;
extern const StepKind kAttentionStep;
extern const StepKind kConvStep;
extern const StepKind kConvTransposeStep;
extern const StepKind kPoolStep;
extern const StepKind kResizeStep;
extern const StepKind kSoftmaxStep;
extern const StepKind kNormalizeStep;

bool is_all_float32(const ir::Node& node);

// For Support::activations.
std::vector<ir::Fn> fused_activations();

// An Epilogue, as the kernels take it.
class CompiledEpilogue {
 public:
  explicit CompiledEpilogue(const StepSource& source);

  const Finish& finish() const { return finish_; }
  // Null where there is none.
  const runtime::Operand* addend(const runtime::Launch& launch) const {
    return has_addend_ ? &launch.inputs.back() : nullptr;
  }
  // Of an image; all 0 where there is none.
  ImageStrides addend_strides(const runtime::Launch& launch) const;
  const float* addend_data(const runtime::Launch& launch) const {
    return has_addend_ ? launch.inputs.back().data<float>() : nullptr;
  }

 private:
  Finish finish_;
  bool has_addend_;
  std::shared_ptr<HostMemory> bias_;
};

// A step's scratch memory: a part that all threads share, and then a part for each.
class Workspace {
 public:
  void reserve(runtime::Launch& launch, int64_t shared_floats, int64_t floats_each, int workers);

  float* shared(const runtime::Launch& launch) const { return reinterpret_cast<float*>(launch.scratch()); }
  float* of(const runtime::Launch& launch, int worker) const { return shared(launch) + shared_ + worker * each_; }

 private:
  int64_t shared_ = 0;
  int64_t each_ = 0;
};

// For images of up to kSpatialAxes axes.
WindowAxes window_axes(const ir::Window& window, IntSpan kernel, const runtime::Launch& launch);
ImageStrides strides_of(const runtime::Operand& image);

inline int64_t tap_count(const WindowAxes& axes) { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }

}  // namespace ranvier::cpu
