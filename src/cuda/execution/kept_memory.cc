#include "cuda/execution/kept_memory.h"

#include <algorithm>

namespace ranvier::cuda {

KeptMemory::~KeptMemory() {
  const Card::Use use(card_);
  driver().cuEventSynchronize(ready_.get());
}

void KeptMemory::mark(Queue& queue) const {
  check(driver().cuEventRecord(ready_.get(), queue.stream()), "ordering a result");
}

void KeptMemory::order(void* stream) const {
  const Card::Use use(card_);
  check(driver().cuStreamWaitEvent(static_cast<CUstream>(stream), ready_.get(), 0), "ordering a result");
}

void KeptMemory::read(std::byte* to, size_t bytes) const {
  const Card::Use use(card_);
  check(driver().cuEventSynchronize(ready_.get()), "running");
  card_.copy(to, data(), bytes);
}

std::shared_ptr<KeptMemory> KeptPool::take(const Card& card, size_t bytes) {
  constexpr size_t kMostKept = 4;
  // Only this pool can hand out a new reference, so a count of 1 stays 1.
  for (const std::shared_ptr<KeptMemory>& memory : kept_) {
    if (memory.use_count() == 1 && memory->capacity() >= bytes) return memory;
  }
  std::erase_if(kept_, [](const std::shared_ptr<KeptMemory>& memory) { return memory.use_count() == 1; });
  if (kept_.size() == kMostKept) kept_.erase(kept_.begin());
  return kept_.emplace_back(std::make_shared<KeptMemory>(card, bytes));
}

}  // namespace ranvier::cuda
