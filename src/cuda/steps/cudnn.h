// Convolutions by cuDNN's graph API.
#pragma once

#include <memory>
#include <string>

#include "cuda/step.h"

namespace ranvier::cuda {

// result = relu(conv(x, weights) + addend + bias), of dense tensors with two or three spatial axes, channels last.
struct ConvProblem {
  DType dtype = DType::Undefined;
  bool allows_tf32 = false;
  bool is_transposed = false;
  Ints x;
  Ints weights;  // the IR's, with their second axis moved last
  Ints result;
  Ints strides;
  Ints dilations;
  Ints before;
  Ints after;
  int alignment = 0;  // of every tensor, in bytes
  bool has_addend = false;
  bool has_bias = false;
  bool has_relu = false;

  std::string key() const;
};

struct ConvAddresses {
  const std::byte* x;
  const std::byte* weights;
  const std::byte* addend;
  const std::byte* bias;
  std::byte* result;
  std::byte* workspace;
};

// The engines that cuDNN proposes for one problem, best guess first. There may be none. Left out are those that compile
// at run time, that give other bits on each run, or that compute less precisely than the problem allows.
class ConvPlans {
 public:
  virtual ~ConvPlans() = default;
  virtual size_t count() const = 0;
  virtual size_t workspace_bytes() const = 0;
  // Fails for an engine that turns out not to take the problem, which the first never does.
  virtual void enqueue(size_t index, const ConvAddresses& addresses, CUstream_st* stream) = 0;
};

// They belong to the launch's context, which remembers those of recent problems.
std::shared_ptr<ConvPlans> plan_conv(Launch& launch, const ConvProblem& problem);

}  // namespace ranvier::cuda
