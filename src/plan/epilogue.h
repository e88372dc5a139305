#pragma once

#include <unordered_set>

#include "plan/fusion.h"

namespace ranvier::plan {

// Extends the group of one product or convolution by the bias, addend and activation that follow it, as far as they
// are not `taken` by another.
void absorb_epilogue(Group& group, const std::vector<ir::Fn>& activations, const ir::Uses& uses,
                     const std::unordered_set<const ir::Node*>& taken);

}  // namespace ranvier::plan
