#pragma once

#include "ir/graph.h"

namespace ranvier::ir {

// Throws unless every value and symbol is set once and before its uses, and every type follows from its type rule.
void verify(const Module& module);

}  // namespace ranvier::ir
