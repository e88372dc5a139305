// One GPU, and the owners of the driver's objects on it.
#pragma once

#include <memory>

#include "cuda/driver.h"
#include "cuda/workshop.h"

namespace ranvier::cuda {

// Like the context that it shares with CUDA's runtime and with PyTorch, it lasts as long as the process.
class Card {
 public:
  // Fails where there is no such GPU, or one that is too old.
  static const Card& open(int ordinal);
  static int count();
  static Hardware describe(int ordinal);
  static bool is_supported(const Hardware& hardware);

  explicit Card(int ordinal);

  const Hardware& hardware() const { return hardware_; }
  CUcontext context() const { return context_; }

  // Makes the card's context the calling thread's, and then gives the thread back the one it had.
  class Use {
   public:
    explicit Use(const Card& card) : pushed_(driver().cuCtxPushCurrent(card.context_) == CUDA_SUCCESS) {}
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    bool pushed_;  // if not, the next call fails and says why
  };

  // These need no current context, and neither does dropping what they give.
  runtime::DeviceMemory allocate(size_t bytes) const;
  // Host memory that the card can reach.
  std::shared_ptr<std::byte> allocate_pinned(size_t bytes) const;
  std::shared_ptr<CUstream_st> make_stream() const;
  std::shared_ptr<CUevent_st> make_event(bool timed = false) const;

  // Whether this is the card's memory. Fails for another card's.
  bool holds(const void* data) const;
  // In any direction, in no order with other work. It waits.
  void copy(std::byte* to, const std::byte* from, size_t bytes) const;

 private:
  Hardware hardware_;
  CUcontext context_ = nullptr;
  std::shared_ptr<CUstream_st> transfers_;
};

}  // namespace ranvier::cuda
