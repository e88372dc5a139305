#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ranvier/context.h"
#include "ranvier/export.h"
#include "ranvier/model.h"
#include "ranvier/options.h"
#include "ranvier/port.h"
#include "ranvier/span.h"
#include "ranvier/value.h"

namespace ranvier {

struct ShapeRange {
  std::vector<std::int64_t> min;
  std::vector<std::int64_t> opt;
  std::vector<std::int64_t> max;
};

// The two are equal unless data decides the size.
struct SizeBounds {
  std::int64_t min;
  std::int64_t max;
};

// Empty for what is not a tensor of known rank.
using ShapeBounds = std::optional<std::vector<SizeBounds>>;

// A compiled model. It is immutable: copies are cheap, and any number of threads may share one.
class RANVIER_API Engine {
 public:
  // Inputs that have a default are not listed, but may be fed.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

  // The model's own metadata_props, with what Options::metadata added.
  std::map<std::string, std::string> metadata() const;
  // What Options::shape was given.
  std::map<std::string, ShapeRange> shapes() const;
  // In order, a loop or branch before the steps inside it.
  std::vector<Step> steps() const;

  // The shapes of the outputs, without a run. An input whose shape is fixed may be left out, and `values` gives any
  // whose contents are sizes. It takes microseconds where Port::shape has the answer as an expression, and otherwise
  // part of a build.
  std::vector<ShapeBounds> output_shapes(const std::map<std::string, std::vector<std::int64_t>>& shapes,
                                         Span<Input> values = {}) const;

  // Runs on a context that the engine lends to the result.
  Outputs run(Span<Input> inputs) const;
  Context context() const;

  // Writes a file that needs no other. Whatever was at `path` stays whole if this fails.
  void save(const std::filesystem::path& path) const;
  // The bytes that `save` would write.
  std::vector<std::byte> serialize() const;

 private:
  friend struct detail::Access;
  Engine() = default;
  struct State;
  std::shared_ptr<const State> state_;
};

// Compiles an ONNX model. Neither the file nor the bytes are needed afterwards.
RANVIER_API Engine build(const std::filesystem::path& model, const Options& options = {});
RANVIER_API Engine build(Span<std::byte> model, const Options& options = {});
RANVIER_API Engine build(const Model& model, const Options& options = {});

// Compiles a saved engine for this machine. Neither the file nor the bytes are needed afterwards.
RANVIER_API Engine load(const std::filesystem::path& engine, const Options& options = {});
RANVIER_API Engine load(Span<std::byte> engine, const Options& options = {});

// The name of each GPU, by its number in "cuda:N". It is empty where the driver or a library is missing, or where every
// GPU is too old; asking for "cuda" then says why.
RANVIER_API std::vector<std::string> gpus();

// The release of the library, such as "0.1.0".
RANVIER_API std::string_view version();

}  // namespace ranvier
