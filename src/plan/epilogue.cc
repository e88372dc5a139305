#include "plan/epilogue.h"

#include <algorithm>
#include <cmath>

#include "base/numeric.h"

namespace ranvier::plan {
namespace {

using namespace ir;

bool is_bias(const Value* value) {
  const Shape& shape = value->shape();
  return value->is_constant && (shape.empty() || product(shape) == shape.back());
}

std::optional<double> bound_of(const Value* value) {
  const Constant* constant = made_by<Constant>(value);
  if (constant == nullptr || constant->value.count() != 1) return std::nullopt;
  const double bound = element_as_double(constant->value, 0);
  return std::isnan(bound) ? std::nullopt : std::optional(bound);
}

bool absorb_sum(Group& group, const Value* other) {
  Epilogue& epilogue = group.task.epilogue;
  if (epilogue.bias == nullptr && is_bias(other)) {
    epilogue.bias = other;
    return true;
  }
  if (epilogue.has_addend || other->type != group.outputs[0]->type) return false;
  epilogue.has_addend = true;
  group.inputs.push_back(other);
  return true;
}

bool absorb_activation(Group& group, const Node& node) {
  Epilogue& epilogue = group.task.epilogue;
  const Fn fn = node.op.as<Map>().fn;
  if (node.inputs[0] != group.outputs[0]) return false;
  if (fn == Fn::Clip) {
    const std::optional<double> low = bound_of(node.inputs[1]);
    const std::optional<double> high = bound_of(node.inputs[2]);
    if (!low || !high) return false;
    epilogue.low = *low;
    epilogue.high = *high;
  }
  epilogue.activation = fn;
  return true;
}

}  // namespace

void absorb_epilogue(Group& group, const std::vector<Fn>& activations, const Uses& uses,
                     const std::unordered_set<const Node*>& taken) {
  while (!group.task.epilogue.activation) {
    const Value* result = group.outputs[0];
    const Node* next = uses.only_user(result);
    if (next == nullptr || taken.contains(next) || !next->op.is<Map>() || next->output()->type != result->type) return;
    const Fn fn = next->op.as<Map>().fn;
    const bool absorbed = fn == Fn::Add ? absorb_sum(group, next->inputs[next->inputs[0] == result ? 1 : 0])
                                        : std::ranges::count(activations, fn) > 0 && absorb_activation(group, *next);
    if (!absorbed) return;
    group.nodes.push_back(next);
    group.outputs = {next->output()};
  }
}

}  // namespace ranvier::plan
