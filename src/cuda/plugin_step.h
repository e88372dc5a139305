#pragma once

#include "cuda/step.h"

namespace ranvier::cuda {

// Null unless `node` calls a plugin's operator that has a CUDA launch.
std::unique_ptr<Step> plugin_step(const ir::Node& node);

}  // namespace ranvier::cuda
