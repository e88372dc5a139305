#pragma once

#include <memory>

#include "cpu/thread_pool.h"
#include "plan/task.h"
#include "runtime/kernel.h"

namespace ranvier::cpu {

// Runs a group of scalar functions tile by tile, so that what passes between them never leaves the first-level cache.
std::unique_ptr<runtime::Kernel> make_formula_kernel(const plan::Formula& formula, ThreadPool& pool);

}  // namespace ranvier::cpu
