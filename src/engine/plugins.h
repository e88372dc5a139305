#pragma once

#include "plugins/registry.h"

namespace ranvier::detail {

// Throws, naming every one of an engine's custom operators that this process lacks.
void require_registered(const std::vector<plugins::Identity>& operators);

}  // namespace ranvier::detail
