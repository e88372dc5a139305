// What the plain kernels share. Each family's file defines `run` for its operations.
#pragma once

#include "base/error.h"
#include "base/numeric.h"
#include "reference/algorithms.h"
#include "reference/kernels.h"
#include "reference/strided.h"

namespace ranvier::reference {

// One run of a node.
struct Call {
  const Tensor& in(size_t index) const { return invocation.input(index).tensor(); }
  const Tensor& out(size_t index = 0) const { return invocation.output(index); }
  size_t input_count() const { return node.inputs.size(); }
  Extents sizes(const Dims& dims) const {
    Extents values;
    for (const Dim dim : dims) values.push_back(invocation.size(dim));
    return values;
  }

  const ir::Node& node;
  Invocation& invocation;
};

#define RANVIER_KERNEL(Name) void run(const ir::Name& op, const Call& call);
RANVIER_OPS(RANVIER_KERNEL)
#undef RANVIER_KERNEL

// An output that is computed in another type, which `store` then converts it from.
class WideOutput : public Tensor {
 public:
  WideOutput(const Tensor& output, DType wide)
      : Tensor(output.dtype == wide ? output : Tensor::allocate(wide, output.shape)), output_(output) {}

  void store() const;
  // As `store`, but int64 values beyond the output's range become its ends, where they would wrap.
  void store_saturated() const;

 private:
  Tensor output_;
};

// The type that products and windows are computed in: float64 or int64.
inline DType widest_type(DType dtype) { return is_float(dtype) ? DType::Float64 : DType::Int64; }

// Calls `visit` with a value of the C++ type to add and multiply `widest_type(dtype)` in. Integers wrap in it.
template <class Visit>
void with_summing_type(DType dtype, Visit visit) {
  is_float(dtype) ? visit(double{}) : visit(uint64_t{});
}

// The type that `reduce` and its like are given for this one.
inline DType direct_type(DType dtype) {
  return is_computed_directly(dtype) ? dtype : is_float(dtype) ? DType::Float32 : DType::Int64;
}

// Calls `visit` with a value of the C++ type of `dtype`, which is computed directly.
template <class Visit>
void with_direct_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::Float32: return visit(float{});
    case DType::Float64: return visit(double{});
    case DType::Int32: return visit(int32_t{});
    case DType::Int64: return visit(int64_t{});
    default: return visit(uint64_t{});
  }
}

// Replaces `count` values, `step` apart, by their softmax or its logarithm.
void softmax_in_place(double* values, int64_t count, int64_t step, bool log);

}  // namespace ranvier::reference
