#pragma once

#include "cuda/execution/queue.h"

namespace ranvier::cuda {

// As Launch::choose. Candidates are timed only before the queue's tuning deadline.
size_t choose_algorithm(Queue& queue, const std::string& problem, size_t count,
                        const std::function<void(size_t)>& enqueue);

}  // namespace ranvier::cuda
