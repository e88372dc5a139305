#pragma once

#include <stdexcept>

#include "ranvier/export.h"

namespace ranvier {

// The base of all that Ranvier throws. An engine and its contexts stay usable afterwards.
class RANVIER_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace ranvier
