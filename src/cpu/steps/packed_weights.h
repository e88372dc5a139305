#pragma once

#include <functional>
#include <memory>

#include "base/tensor.h"

namespace ranvier::cpu {

using PackedWeights = std::shared_ptr<const float>;

// Has `pack` fill `floats` floats from `source`, which is then evicted. Steps that ask for one tensor in one `layout`
// share the result, so that an unrolled cell has one copy of its weights in memory and in the caches.
PackedWeights pack_weights(const Tensor& source, const Ints& layout, int64_t floats,
                           const std::function<void(float*)>& pack);

// The first number of a layout. The rest are whatever else decides where each element goes.
enum PackedLayout : int64_t {
  kMatrixPanels,
  kFilterPanels,
  kDepthwiseFilters,
  kWinogradFilters,
  kPhaseFilters,
  kBytePanels
};

}  // namespace ranvier::cpu
