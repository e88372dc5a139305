// What pooling and convolution share.
#pragma once

#include "cuda/steps/generated.h"

namespace ranvier::cuda {

// The window over the step's first input, for threads that make `width` channels each.
kernels::Window window_of(const Launch& launch, const ir::Window& window, IntSpan kernel, int64_t width);

// The template arguments that give a window's sizes, where it is small enough to unroll.
std::string window_sizes(IntSpan kernel);
std::string unknown_window_sizes(size_t axes);

// A kernel of window.cuh in both widths: for whole, aligned packs of channels, and for one channel at a time.
class ChannelKernels {
 public:
  // The template arguments are the type, the width and `others`.
  ChannelKernels(const Workshop& workshop, const ir::Value& x, std::string_view name, std::string_view arguments,
                 const std::string& others);

  int64_t width(const Launch& launch) const;
  const Function& function(int64_t width) const { return width > 1 ? *packed_ : *single_; }

 private:
  const Function* packed_ = nullptr;
  const Function* single_;
};

}  // namespace ranvier::cuda
