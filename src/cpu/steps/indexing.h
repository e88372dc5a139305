// The steps that index, reduce and select, and what they share.
#pragma once

#include "cpu/steps/step.h"
#include "reference/algorithms.h"

namespace ranvier::cpu {

extern const StepKind kGatherStep;
extern const StepKind kReduceStep;
extern const StepKind kArgReduceStep;

// For the operations whose plain algorithm is the right one: a step that calls it with nothing in between. Else null.
const StepKind* direct_step_for(ir::OpKind kind);

// Of a dense operand.
inline reference::View view_of(const runtime::Operand& operand) {
  return {operand.dtype, operand.shape, operand.data()};
}

// Dense operands, where the first has a type that the reductions of reference/algorithms.h take.
std::optional<plan::Support> support_direct_types(const ir::Node& node);

}  // namespace ranvier::cpu
