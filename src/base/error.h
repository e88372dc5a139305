#pragma once

#include <fmt/core.h>

#include <utility>

#include "ranvier/error.h"

namespace ranvier {

// Shapes or ranks that do not fit. Inside a branch or a loop body it is a fault only once that region is entered.
class ShapeError : public Error {
 public:
  using Error::Error;
};

template <class E = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ranvier
