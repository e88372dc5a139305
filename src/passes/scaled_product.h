// For the passes that recognise a formula however its products and quotients were ordered.
#pragma once

#include <optional>
#include <vector>

#include "ir/uses.h"

namespace ranvier::passes {

// scale * the product of the factors
struct ScaledProduct {
  double scale = 1;
  std::vector<const ir::Value*> factors;

  // Whether it is `expected` times the product of `values`, in any order.
  bool is(double expected, std::vector<const ir::Value*> values) const;
};

// Takes apart the multiplications, and divisions by a number, that make `value` and have no other user.
ScaledProduct factors_of(const ir::Value* value, const ir::Uses& uses);

// The number in a constant of one element.
std::optional<double> number_in(const ir::Value* value);

// Whether two constants are the same to the precision of float32.
bool nearly(double a, double b);

// x, where `value` is x + `number` or `number` + x.
const ir::Value* without_addend(const ir::Value* value, double number);

}  // namespace ranvier::passes
