#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ranvier/export.h"
#include "ranvier/span.h"
#include "ranvier/value.h"

struct CUstream_st;  // what cudaStream_t and CUstream point to

namespace ranvier {

namespace detail {
struct Access;
class Session;
}  // namespace detail

// One step of an engine's plan.
struct Step {
  std::string kernel;              // such as "conv.depthwise" or "loop"; these names may change between releases
  std::vector<std::string> nodes;  // the ONNX nodes that it computes
  std::int64_t calls = 0;          // in a profile
  double seconds = 0;              // over all those calls, without the steps inside it
};

// The results of a run, in the order of Engine::outputs. Those of Engine::run last as long as this object, and those of
// Context::run until that context runs or prepares again.
class RANVIER_API Outputs {
 public:
  std::size_t size() const;
  const Value& operator[](std::size_t index) const;
  const Value& operator[](std::string_view name) const;

 private:
  friend struct detail::Access;
  Outputs() = default;
  std::shared_ptr<detail::Session> session_;
};

// One caller's buffers. It keeps its engine alive, and serves one thread at a time; only `cancel` is for any thread.
//
//     ranvier::Context context = engine.context();
//     context.set_output("scores", scores.data(), scores.size() * sizeof(float));
//     while (next_frame(pixels)) context.run({{"image", {pixels.data(), {1, 3, 224, 224}}}});
class RANVIER_API Context {
 public:
  Context(Context&&) noexcept = default;
  Context& operator=(Context&&) noexcept = default;

  // Inputs are borrowed and never written. They may be the last run's outputs.
  // A run of numeric tensors in shapes that the context has already met makes no heap allocation.
  // On a GPU, a tensor may be in its memory or the host's. The outputs stay on the GPU if any input is there.
  Outputs run(Span<Input> inputs);

  // As `run` on a GPU, in the order of the caller's stream. It returns without waiting, unless an output goes to the
  // host or the host must learn a size. Inputs on the GPU are borrowed until the stream has done the work.
  Outputs enqueue(Span<Input> inputs, CUstream_st* stream);
  // Waits for what has been enqueued, and throws if that failed. Otherwise a later run reports the failure.
  void synchronize();

  // Compiles and allocates for these shapes now, and gives the bytes that the context then holds. An input whose shape
  // is fixed may be left out. From a strict call until one that is not, a run that would compile or allocate is
  // refused.
  std::size_t prepare(const std::map<std::string, std::vector<std::int64_t>>& shapes, bool strict = false);

  // Later runs leave this output in the caller's buffer, and fail where it needs more bytes. Null undoes that.
  // On a GPU, the buffer may be in its memory or the host's.
  void set_output(std::string_view name, void* buffer, std::size_t capacity);
  // Later runs fail once they have taken this long.
  void set_timeout(std::optional<std::chrono::duration<double>> timeout);
  // Makes the run in progress fail, if there is one.
  void cancel();

  // Later runs time each step, which slows them.
  void set_profiling(bool on);
  // The steps that have been timed, with their totals.
  std::vector<Step> profile() const;

 private:
  friend struct detail::Access;
  Context() = default;
  std::shared_ptr<detail::Session> session_;
};

}  // namespace ranvier
