#pragma once

#include "base/extents.h"

namespace ranvier {

inline Ints inverse_permutation(const Ints& perm) {
  Ints inverse(perm.size());
  for (size_t axis = 0; axis < perm.size(); ++axis) inverse[perm[axis]] = static_cast<int64_t>(axis);
  return inverse;
}

}  // namespace ranvier
