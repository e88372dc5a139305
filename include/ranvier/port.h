#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ranvier/dtype.h"
#include "ranvier/export.h"

namespace ranvier {

namespace detail {
struct Access;
struct PortInfo;
}  // namespace detail

// A size, or for one that varies a name or an expression, such as "2*batch".
using Dimension = std::variant<std::int64_t, std::string>;

// An input or an output of an engine.
class RANVIER_API Port {
 public:
  const std::string& name() const;
  // These two are of the tensor, a sequence's items or a map's values. There is no shape where the rank is not known.
  DType dtype() const;
  const std::optional<std::vector<Dimension>>& shape() const;
  bool is_sequence() const;
  bool is_optional() const;
  // Undefined unless it is a map, or a sequence of maps.
  DType key_dtype() const;

 private:
  friend struct detail::Access;
  Port() = default;
  std::shared_ptr<const detail::PortInfo> info_;
};

}  // namespace ranvier
