#include "passes/scaled_product.h"

#include <algorithm>
#include <cmath>

#include "builder/builder.h"

namespace ranvier::passes {

using namespace ir;

namespace {

// No formula that is recognised nests its products deeper.
constexpr int kDeepest = 4;

void collect(const Value* value, const Uses& uses, int depth, ScaledProduct& product) {
  const bool opens = depth == 0 || (depth <= kDeepest && uses.of(value).size() == 1);
  const auto usable = [](std::optional<double> number) { return number && std::isnormal(*number); };
  if (const std::optional<double> number = number_in(value); usable(number)) {
    product.scale *= number.value_or(1);
  } else if (opens && mapped_by(value, Fn::Mul)) {
    for (const Value* factor : value->node->inputs) collect(factor, uses, depth + 1, product);
  } else if (opens && mapped_by(value, Fn::Div) && usable(number_in(value->node->inputs[1]))) {
    product.scale /= number_in(value->node->inputs[1]).value_or(1);
    collect(value->node->inputs[0], uses, depth + 1, product);
  } else if (opens && mapped_by(value, Fn::Pow) && number_in(value->node->inputs[1]) == 3) {
    product.factors.insert(product.factors.end(), 3, value->node->inputs[0]);
  } else {
    product.factors.push_back(value);
  }
}

}  // namespace

bool ScaledProduct::is(double expected, std::vector<const Value*> values) const {
  return nearly(scale, expected) && std::ranges::is_permutation(factors, values);
}

ScaledProduct factors_of(const Value* value, const Uses& uses) {
  ScaledProduct product;
  collect(value, uses, 0, product);
  return product;
}

std::optional<double> number_in(const Value* value) {
  return made_by<Constant>(value) && product(value->shape()) == 1 ? uniform_value(value) : std::nullopt;
}

bool nearly(double a, double b) { return std::abs(a - b) <= 3e-7 * std::abs(b); }

const Value* without_addend(const Value* value, double number) {
  const Node* sum = mapped_by(value, Fn::Add);
  if (sum == nullptr) return nullptr;
  return number_in(sum->inputs[1]) == number   ? sum->inputs[0]
         : number_in(sum->inputs[0]) == number ? sum->inputs[1]
                                               : nullptr;
}

}  // namespace ranvier::passes
