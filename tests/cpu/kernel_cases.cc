#include "cpu/kernel_cases.h"

#include <cmath>
#include <numeric>

#include "cpu/kernels/targets.h"
// After the choice of targets.
#include <hwy/targets.h>

namespace ranvier::test {

void on_each_target(const std::function<void(Random&)>& check) {
  struct Restore {
    ~Restore() { hwy::SetSupportedTargetsForTest(0); }
  } restore;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    Random random(1);
    check(random);
  }
}

RunOptions expecting(std::string kernel, int64_t depth, int threads) {
  // Each of `depth` additions rounds a sum of about sqrt(depth) / 3 by up to 6e-8 of it.
  const double absolute = 2e-6 + 1e-7 * static_cast<double>(depth);
  return {.tolerance = {absolute, 1e-5}, .threads = threads, .kernel = std::move(kernel)};
}

View::View(Random& random, const Extents& shape) : shape_(shape), perm_(shape.size()) {
  const int64_t last = std::ssize(perm_) - 1;
  std::iota(perm_.begin(), perm_.end(), 0);
  if (random.chance(0.5)) std::swap(perm_[random.integer(0, last)], perm_[random.integer(0, last)]);
  const bool has_gaps = random.chance(0.4);
  Extents stored = shape;
  for (int64_t axis = 0; axis <= last; ++axis)
    stored[perm_[axis]] = shape[axis] + (has_gaps ? random.integer(0, 2) : 0);
  stored_ = random.floats(stored);
}

ir::Value* View::of(Builder& b, ir::Value* parameter) const {
  ir::Value* value = b.transpose(parameter, perm_);
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    value = b.slice(value, axis, stored_.shape[perm_[axis]] - shape_[axis], shape_[axis]);
  }
  return value;
}

RandomEpilogue::RandomEpilogue(Random& random, const Extents& shape)
    : addend_(random.floats(shape)), adds_(random.chance(0.4)) {
  using enum ir::Fn;
  if (random.chance(0.6)) bias_ = random.floats({random.chance(0.2) ? 1 : shape.back()});
  activation_ = random.pick({Cast, Cast, Cast, Relu, Relu, Clip, Sigmoid, Tanh, Silu, Gelu, GeluTanh, HardSwish});
}

ir::Value* RandomEpilogue::after(Builder& b, ir::Value* result, ir::Value* addend) const {
  if (bias_) result = b.map(ir::Fn::Add, {result, b.constant(*bias_)});
  if (adds_) result = b.map(ir::Fn::Add, {result, addend});
  if (activation_ == ir::Fn::Cast) return result;
  if (activation_ != ir::Fn::Clip) return b.map(activation_, {result});
  return b.map(ir::Fn::Clip, {result, b.scalar(DType::Float32, -0.5), b.scalar(DType::Float32, 1.5)});
}

ir::Window random_window(Random& random, int64_t rank, int64_t most) {
  ir::Window window;
  const bool padded = random.chance(0.7);
  for (int64_t axis = 0; axis < rank; ++axis) {
    window.strides.push_back(random.integer(1, most));
    window.dilations.push_back(random.chance(0.3) ? random.integer(1, most) : 1);
    window.before.emplace_back(padded ? random.integer(0, most) : 0);
    window.after.emplace_back(padded ? random.integer(0, most) : 0);
  }
  return window;
}

}  // namespace ranvier::test
