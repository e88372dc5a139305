// What the tests of the dense kernels have in common.
#pragma once

#include <functional>
#include <optional>

#include "support/on_cpu.h"

namespace ranvier::test {

// Runs `check` with each instruction set that has kernels and that this machine has. Each gets the same numbers.
void on_each_target(const std::function<void(Random&)>& check);

// For sums of `depth` products of numbers below 1, whose rounding errors add up like a random walk.
RunOptions expecting(std::string kernel, int64_t depth = 1, int threads = 2);

// An operand that is a view with gaps, and perhaps with its axes in another order.
class View {
 public:
  View(Random& random, const Extents& shape);

  const Tensor& stored() const { return stored_; }
  ir::Value* of(Builder& b, ir::Value* parameter) const;

 private:
  Extents shape_;
  Ints perm_;
  Tensor stored_;
};

// Some of a bias, an addend and an activation, after a result of this shape.
class RandomEpilogue {
 public:
  RandomEpilogue(Random& random, const Extents& shape);

  const Tensor& addend() const { return addend_; }
  ir::Value* after(Builder& b, ir::Value* result, ir::Value* addend) const;

 private:
  std::optional<Tensor> bias_;
  Tensor addend_;
  bool adds_;
  ir::Fn activation_;
};

// Strides, dilations and padding of up to `most`.
ir::Window random_window(Random& random, int64_t rank, int64_t most);

}  // namespace ranvier::test
