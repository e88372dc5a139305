#pragma once

#include "runtime/executor.h"
#include "runtime/queue.h"

namespace ranvier::detail {

// Buffers and a stream on a GPU, for the front ends that stand where a CUDA program would. It serves one thread at a
// time.
class GpuMemory {
 public:
  // Such as "cuda:0".
  explicit GpuMemory(const std::string& device);

  runtime::Queue* operator->() const { return allowance_.queue.get(); }

 private:
  std::shared_ptr<const runtime::Device> device_;
  runtime::Allowance allowance_;
};

}  // namespace ranvier::detail
