#pragma once

#include "cpu/steps/step.h"

namespace ranvier::cpu {

// For a Call of a plugin's operator, which works in the plan's own buffers.
extern const StepKind kPluginStep;

}  // namespace ranvier::cpu
