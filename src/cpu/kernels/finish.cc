#include "cpu/kernels/finish.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/finish.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/math_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

template <Vec (*kFunction)(Vec)>
void activate(float* data, const int64_t* offsets, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r) {
    float* row = data + offsets[r];
    int64_t i = 0;
    // Two at a time, since each is one long chain of dependent operations.
    for (; i + 2 * kLanes <= columns; i += 2 * kLanes) {
      const Vec first = kFunction(load(row + i));
      const Vec second = kFunction(load(row + i + kLanes));
      store(first, row + i);
      store(second, row + i + kLanes);
    }
    for (; i < columns; i += kLanes) store_up_to(kFunction(load_up_to(row + i, columns - i)), row + i, columns - i);
  }
}

Activation find_activation(ir::Fn fn) {
  switch (fn) {
    case ir::Fn::Sigmoid: return activate<sigmoid>;
    case ir::Fn::Tanh: return activate<tanh>;
    case ir::Fn::Silu: return activate<silu>;
    case ir::Fn::Gelu: return activate<gelu>;
    case ir::Fn::GeluTanh: return activate<gelu_tanh>;
    case ir::Fn::HardSwish: return activate<hard_swish>;
    default: return nullptr;
  }
}

void finish_sums(const Finish& finish, float* row, const float* addend, int64_t columns) {
  for (int64_t i = 0; i < columns; i += kLanes) {
    Vec sum = load_up_to(row + i, columns - i);
    if (finish.bias) sum += load(finish.bias_at(i));
    if (addend) sum += load_up_to(addend + i, columns - i);
    store_up_to(at_most(at_least(sum, splat(finish.low)), splat(finish.high)), row + i, columns - i);
  }
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(find_activation);
HWY_EXPORT(finish_sums);

Activation activation_for(ir::Fn fn) { return HWY_DYNAMIC_DISPATCH(find_activation)(fn); }

void finish_row(const Finish& finish, float* row, const float* addend, int64_t columns) {
  if (finish.bias || finish.clamps || addend) HWY_DYNAMIC_DISPATCH(finish_sums)(finish, row, addend, columns);
  const int64_t offset = 0;
  if (finish.activation) finish.activation(row, &offset, 1, columns);
}

}  // namespace ranvier::cpu
#endif
