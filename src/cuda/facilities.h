#pragma once

#include "cuda/choices.h"
#include "cuda/device.h"
#include "cuda/execution/transfers.h"
#include "cuda/kernel_cache.h"

namespace ranvier::cuda {

// What the programs and contexts of one engine share.
class Facilities final : public Workshop {
 public:
  // `options.saved` must suit the card.
  Facilities(const Card& used, DeviceOptions given)
      : card(used), options(std::move(given)), kernels(card, options.saved), choices(options.saved), transfers(*this) {
    options.saved.clear();
  }

  const Hardware& hardware() const override { return card.hardware(); }
  Precision precision() const override { return options.precision; }
  const Function& function(const std::string& source, std::string_view entry) const override {
    return kernels.request(source, entry);
  }
  runtime::DeviceMemory upload(const Tensor& constant) const override {
    runtime::DeviceMemory memory = card.allocate(constant.bytes());
    card.copy(memory.get(), constant.data, constant.bytes());
    constant.evict();
    return memory;
  }

  const Card& card;
  DeviceOptions options;
  mutable KernelCache kernels;
  mutable Choices choices;
  const Transfers transfers;
};

}  // namespace ranvier::cuda
