// What the tests of the steps have in common. Each distinct kernel is compiled five times, by the shim and by NVRTC, so
// the tests vary shapes freely, and types and attributes sparingly.
#pragma once

#include "cuda/on_gpu.h"

namespace ranvier::test {

// Sets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { unsetenv(name_); }

 private:
  const char* name_;
};

// For results of this type that are sums of `depth` terms below 1.
GpuOptions expecting(std::string kernel, DType dtype = DType::Float32, int64_t depth = 1);
GpuOptions exactly(std::string kernel);

// Also requires the same bits whichever way round the shim runs blocks, warps and lanes.
testing::AssertionResult matches_in_any_order(const BuildFunction& build, const Data& inputs,
                                              const GpuOptions& options);
testing::AssertionResult matches_in_any_order(const ir::Op& op, const Data& inputs, const GpuOptions& options);

// The message of the error that running one node gives.
std::string fault_of(const ir::Op& op, const Data& inputs);

// The types of these tensors, with constant sizes.
std::vector<ir::Type> types_of(const Data& inputs);

// Whole numbers, whose sums are exact in any order.
Tensor whole_numbers(Random& random, DType dtype, const Extents& shape, double most = 20);

// An operand that is a view with gaps, and perhaps with its axes in another order.
class Gapped {
 public:
  Gapped(Random& random, DType dtype, const Extents& shape);

  const Tensor& stored() const { return stored_; }
  ir::Value* of(Builder& b, ir::Value* parameter) const;

 private:
  Extents shape_;
  Ints starts_;
  Ints perm_;
  Tensor stored_;
};

// Some of a bias, an addend and an activation, after a result of this shape.
class SomeEpilogue {
 public:
  SomeEpilogue(Random& random, DType dtype, const Extents& shape, std::initializer_list<ir::Fn> activations);

  const Tensor& addend() const { return addend_.stored(); }
  ir::Value* after(Builder& b, ir::Value* result, ir::Value* addend) const;

 private:
  std::optional<Tensor> bias_;
  Gapped addend_;
  bool adds_;
  std::optional<ir::Fn> activation_;
};

// Strides, dilations and padding of up to `most`.
ir::Window some_window(Random& random, int64_t rank, int64_t most);

}  // namespace ranvier::test
