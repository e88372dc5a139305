#pragma once

#include <vector>

#include "cuda/steps/cublas_lt.h"
#include "cuda/steps/finish.h"

namespace ranvier::cuda {

// A product or convolution, for which there are several ways that the device may time.
class TunedStep : public Step {
 public:
  void configure(Launch& launch) final;
  void enqueue(Launch& launch) final;
  bool calls_library() const final { return calls_library_; }
  void warm_up(Launch& launch) final;

 protected:
  using Way = std::function<void(Launch&)>;
  using Factors = std::function<std::pair<const std::byte*, const std::byte*>(Launch&)>;

  explicit TunedStep(const StepSource& source);

  // Offers at least one way for the sizes at hand, best guess first.
  virtual void offer_ways(Launch& launch) = 0;

  void offer_generated(Way way) { ways_.push_back(std::move(way)); }
  // Ways are told apart by their position, so `key` says all that this one depends on.
  void offer_library(const std::string& key, size_t count, size_t workspace_bytes,
                     const std::function<void(Launch&, size_t index, std::byte* workspace)>& enqueue);
  // cuBLASLt's, for a problem without its epilogue. `factors` gives a and b when they are needed.
  void offer_products(Launch& launch, ProductProblem problem, const Factors& factors);

  bool has_ways() const { return !ways_.empty(); }
  // The offset of scratch memory that lies before any workspace.
  size_t take_scratch(size_t bytes) { return scratch_.add(bytes); }

  const Hardware& hardware_;
  const Finisher finisher_;
  const bool allows_tf32_;

 private:
  std::vector<Way> ways_;
  std::string problem_;
  ScratchLayout scratch_;
  size_t workspace_bytes_ = 0;
  size_t chosen_ = 0;
  bool calls_library_ = false;
};

}  // namespace ranvier::cuda
