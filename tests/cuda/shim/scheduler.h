#pragma once

#include "cuda/shim/thread_state.h"

namespace ranvier::shim {

// Runs every thread of a launch, and holds them to the rules of barriers and warps.
void run_threads(const EntryPoint& entry, LibraryState& library, Dim3 grid, Dim3 block, const void* parameter);

}  // namespace ranvier::shim
