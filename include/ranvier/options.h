#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "ranvier/export.h"
#include "ranvier/span.h"

namespace ranvier {

namespace detail {
struct Access;
struct Settings;
}  // namespace detail

enum class Severity : std::uint8_t { Progress, Warning };

// How to build or load an engine, which is also when the values are checked.
//
//     ranvier::build("model.onnx", ranvier::Options().threads(2).shape("x", {1, 60, 8}));
class RANVIER_API Options {
 public:
  Options();
  Options(const Options& other);
  Options& operator=(const Options& other);
  ~Options();

  // "cpu", the default, "cuda", or one such as "cuda:1".
  Options& device(std::string_view name);
  // By default, as many as the process's affinity and CPU quota allow.
  Options& threads(int count);
  // The narrowest arithmetic permitted: "fp32" (the default, unless an engine was saved with another), "tf32", "fp16"
  // or "bf16". It never changes the types of inputs and outputs. A CPU computes in float32 whichever is given.
  Options& precision(std::string_view name);
  // Fixes the shape of an input.
  Options& shape(std::string_view input, Span<std::int64_t> fixed);
  // Says which shapes to tune for. Others still run.
  Options& shape(std::string_view input, Span<std::int64_t> min, Span<std::int64_t> opt, Span<std::int64_t> max);
  // The bytes that each context may hold, weights excluded.
  Options& memory_limit(std::size_t bytes);
  // Adds an entry to Engine::metadata, which is saved with the engine.
  Options& metadata(std::string_view key, std::string_view value);
  // The engine keeps the callback, and calls it on whichever thread is building or running.
  Options& log(std::function<void(Severity, std::string_view message)> callback);

 private:
  friend struct detail::Access;
  std::unique_ptr<detail::Settings> settings_;
};

}  // namespace ranvier
