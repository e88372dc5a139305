#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <vector>

#include "ranvier/export.h"
#include "ranvier/port.h"
#include "ranvier/span.h"

namespace ranvier {

// An ONNX model that has been read but not compiled, for a caller that chooses its options from the inputs.
// Copies are cheap. Neither the file nor the bytes are needed afterwards.
class RANVIER_API Model {
 public:
  explicit Model(const std::filesystem::path& path);
  explicit Model(Span<std::byte> bytes);

  // As the model declares them. A size that varies and has no name is an empty string.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

 private:
  friend struct detail::Access;
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace ranvier
