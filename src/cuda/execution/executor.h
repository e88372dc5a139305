#pragma once

#include "runtime/executor.h"

namespace ranvier::cuda {

class Schedule;

// The allowance has its queue.
std::unique_ptr<runtime::Executor::State> make_gpu_executor(const Schedule& schedule, runtime::Allowance& allowance);

}  // namespace ranvier::cuda
