#include "cuda/steps/cases.h"

#include <cmath>
#include <numeric>

#include "base/numeric.h"
#include "base/permutation.h"

namespace ranvier::test {
namespace {

BuildFunction only(const ir::Op& op) {
  return [op](Builder& b, const ir::Values& x) { return b.add_multiple(op, x); };
}

}  // namespace

GpuOptions expecting(std::string kernel, DType dtype, int64_t depth) {
  const double unit = dtype == DType::Float16    ? 2e-3
                      : dtype == DType::BFloat16 ? 2e-2
                      : dtype == DType::Float64  ? 1e-13
                                                 : 2e-6;
  return {.tolerance = {unit * std::sqrt(depth), 2 * unit}, .optimize = false, .kernel = std::move(kernel)};
}

GpuOptions exactly(std::string kernel) { return {.tolerance = {}, .optimize = false, .kernel = std::move(kernel)}; }

std::vector<ir::Type> types_of(const Data& inputs) {
  std::vector<ir::Type> types;
  for (const Datum& input : inputs)
    types.push_back(ir::Type::tensor(input.tensor().dtype, to_dims(input.tensor().shape)));
  return types;
}

testing::AssertionResult matches_in_any_order(const BuildFunction& build, const Data& inputs,
                                              const GpuOptions& options) {
  if (testing::AssertionResult result = gpu_matches_reference(build, inputs, options); !result) return result;
  GpuProgram program(build_module(build, types_of(inputs)), options);
  const auto run = [&](const char* order) {
    const ScopedVariable variable("RANVIER_SHIM_ORDER", order);
    return Datum::list(program.run(inputs));
  };
  return agree(run("forward"), run("reverse")) << ", between the forward and the reverse order";
}

testing::AssertionResult matches_in_any_order(const ir::Op& op, const Data& inputs, const GpuOptions& options) {
  return matches_in_any_order(only(op), inputs, options);
}

std::string fault_of(const ir::Op& op, const Data& inputs) {
  return error_of([&] { GpuProgram(build_module(only(op), types_of(inputs))).run(inputs); });
}

Tensor whole_numbers(Random& random, DType dtype, const Extents& shape, double most) {
  return converted(random.tensor(DType::Int32, shape, is_unsigned_integer(dtype) ? 0 : -most, most), dtype);
}

Gapped::Gapped(Random& random, DType dtype, const Extents& shape) : shape_(shape), perm_(shape.size()) {
  std::iota(perm_.begin(), perm_.end(), 0);
  if (shape.size() > 1 && random.chance(0.4)) {
    std::swap(perm_[random.integer(0, shape.size() - 1)], perm_[random.integer(0, shape.size() - 1)]);
  }
  Extents stored;
  for (const int64_t axis : perm_) {
    starts_.push_back(random.pick({0, 0, 0, 1, 4}));
    stored.push_back(shape[axis] + starts_.back() + random.pick({0, 0, 4}));
  }
  stored_ = random.tensor(dtype, stored, is_float(dtype) ? -1 : -100, is_float(dtype) ? 1 : 100);
}

ir::Value* Gapped::of(Builder& b, ir::Value* parameter) const {
  for (size_t axis = 0; axis < perm_.size(); ++axis)
    parameter = b.slice(parameter, axis, starts_[axis], shape_[perm_[axis]]);
  return b.transpose(parameter, inverse_permutation(perm_));
}

SomeEpilogue::SomeEpilogue(Random& random, DType dtype, const Extents& shape, std::initializer_list<ir::Fn> activations)
    : addend_(random, dtype, shape), adds_(random.chance(0.5)) {
  if (random.chance(0.7)) bias_ = random.tensor(dtype, {random.chance(0.8) ? shape.back() : 1});
  if (random.chance(0.7)) activation_ = random.pick(activations);
}

ir::Value* SomeEpilogue::after(Builder& b, ir::Value* result, ir::Value* addend) const {
  ir::Value* other = addend_.of(b, addend);
  if (bias_) result = b.map(ir::Fn::Add, {result, b.constant(*bias_)});
  if (adds_) result = b.map(ir::Fn::Add, {result, other});
  if (activation_ == ir::Fn::Clip) {
    return b.map(ir::Fn::Clip, {result, b.scalar(result->dtype(), -0.5), b.scalar(result->dtype(), 0.75)});
  }
  return activation_ ? b.map(*activation_, {result}) : result;
}

ir::Window some_window(Random& random, int64_t rank, int64_t most) {
  ir::Window window;
  for (int64_t axis = 0; axis < rank; ++axis) {
    window.strides.push_back(random.integer(1, most));
    window.dilations.push_back(random.integer(1, most));
    window.before.push_back(random.integer(0, most));
    window.after.push_back(random.integer(0, most));
  }
  return window;
}

}  // namespace ranvier::test
