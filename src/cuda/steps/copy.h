#pragma once

#include "cuda/step.h"

namespace ranvier::cuda {

// Where the elements of some shape lie.
struct Located {
  Address address;
  int alignment = 0;
  IntSpan strides;
};

inline Located located(const Launch& launch, const runtime::Operand& operand) {
  return {launch.address(operand), launch.alignment(operand), operand.strides};
}

// How many adjacent elements can move as one unit, where `multiples` is the bitwise or of every count of elements that
// it must divide.
int64_t elements_per_unit(int64_t element_bytes, int alignment, int64_t multiples);

// Copies between strided views, for any step that needs to.
class Copier {
 public:
  explicit Copier(const Workshop& workshop);

  void operator()(Launch& launch, DType dtype, IntSpan shape, const Located& from, const Located& to) const;

 private:
  const Function& copy_;
  const Function& transpose_;
};

}  // namespace ranvier::cuda
