#pragma once

#include <memory>

#include "cpu/thread_pool.h"
#include "runtime/kernel.h"

namespace ranvier::cpu {

// Copies one strided view into another: what is left of transposes, slices, broadcasts and concatenations.
std::unique_ptr<runtime::Kernel> make_copy_kernel(ThreadPool& pool);

}  // namespace ranvier::cpu
