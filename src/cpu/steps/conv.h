// The ways to compute a convolution. Each takes weights of constant shape.
#pragma once

#include "cpu/kernels/panels.h"
#include "cpu/steps/dense.h"
#include "cpu/steps/packed_weights.h"

namespace ranvier::cpu {

struct FilterShape {
  explicit FilterShape(const ir::Node& convolution);

  int64_t depth() const { return channels * taps; }

  int64_t count;
  int64_t channels;  // of each filter
  Ints kernel;
  int64_t taps;
};

// Whether a convolution, transposed or not, is of float32 and has filters of a constant shape that the kernels take.
bool has_plain_filters(const ir::Node& convolution);

// As a matrix product whose rows are the windows, read where they lie.
std::unique_ptr<runtime::Kernel> compile_direct_conv(const StepSource& source);

// For constant 3 x 3 filters of stride 1 in one group, by patches whose side is 2 or 4.
std::unique_ptr<runtime::Kernel> compile_winograd_conv(const StepSource& source, int side);

// For one filter on each channel, alone or in narrow groups.
std::unique_ptr<runtime::Kernel> compile_depthwise_conv(const StepSource& source);

// For a depthwise convolution that has a pointwise one as its prologue.
std::unique_ptr<runtime::Kernel> compile_expanded_conv(const StepSource& source);

// A convolution's constant filters: in `panels` for each group, and as pack_depthwise lays them.
PackedWeights packed_filter_panels(const StepSource& source, const Panels& panels);
PackedWeights packed_depthwise_filters(const StepSource& source);

}  // namespace ranvier::cpu
