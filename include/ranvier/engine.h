#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "ranvier/context.h"
#include "ranvier/export.h"
#include "ranvier/options.h"
#include "ranvier/port.h"
#include "ranvier/span.h"
#include "ranvier/value.h"

namespace ranvier {

// A compiled model. It is immutable: copies are cheap, and any number of threads may share one.
class RANVIER_API Engine {
 public:
  // Inputs that have a default are not listed, but may be fed.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

  // Runs on a context that the engine lends to the result.
  Outputs run(Span<Input> inputs) const;
  Context context() const;

  // Writes a file that needs no other. Whatever was at `path` stays whole if this fails.
  void save(const std::filesystem::path& path) const;

 private:
  friend struct detail::Access;
  Engine() = default;
  struct State;
  std::shared_ptr<const State> state_;
};

// Compiles an ONNX model. Neither the file nor the bytes are needed afterwards.
RANVIER_API Engine build(const std::filesystem::path& model, const Options& options = {});
RANVIER_API Engine build(Span<std::byte> model, const Options& options = {});

// Compiles a saved engine for this machine. Neither the file nor the bytes are needed afterwards.
RANVIER_API Engine load(const std::filesystem::path& engine, const Options& options = {});
RANVIER_API Engine load(Span<std::byte> engine, const Options& options = {});

// The release of the library, such as "0.1.0".
RANVIER_API std::string_view version();

}  // namespace ranvier
