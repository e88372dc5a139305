// The ways to compute a convolution. Each takes weights of constant shape.
#pragma once

#include "cpu/steps/dense.h"

namespace ranvier::cpu {

struct FilterShape {
  explicit FilterShape(const ir::Node& convolution);

  int64_t count;
  int64_t channels;  // of each filter
  Ints kernel;
  int64_t taps;
};

// As a matrix product whose rows are the windows, read where they lie.
std::unique_ptr<runtime::Kernel> compile_direct_conv(const StepSource& source);

// For one filter on each channel.
std::unique_ptr<runtime::Kernel> compile_depthwise_conv(const StepSource& source);

}  // namespace ranvier::cpu
