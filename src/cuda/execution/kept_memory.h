#pragma once

#include "cuda/execution/queue.h"

namespace ranvier::cuda {

// The memory of a result that the caller keeps.
class KeptMemory final : public runtime::DeviceStorage {
 public:
  KeptMemory(const Card& card, size_t bytes)
      : card_(card), memory_(card.allocate(bytes)), capacity_(bytes), ready_(card.make_event()) {}
  ~KeptMemory() override;

  std::byte* data() const { return memory_.get(); }
  size_t capacity() const { return capacity_; }
  // Says that the queue's work so far computes it.
  void mark(Queue& queue) const;

  int ordinal() const override { return card_.hardware().ordinal; }
  void order(void* stream) const override;
  void read(std::byte* to, size_t bytes) const override;

 private:
  const Card& card_;
  runtime::DeviceMemory memory_;
  size_t capacity_;
  std::shared_ptr<CUevent_st> ready_;
};

// Uses again what the caller has dropped, since allocating on a GPU is slow and a graph is good for one set of
// addresses.
class KeptPool {
 public:
  std::shared_ptr<KeptMemory> take(const Card& card, size_t bytes);

 private:
  std::vector<std::shared_ptr<KeptMemory>> kept_;
};

}  // namespace ranvier::cuda
