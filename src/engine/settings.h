#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/extents.h"
#include "ranvier/options.h"

namespace ranvier::ir {
struct Module;
}

namespace ranvier::detail {

// What the user has said about the shape of one input.
struct ShapeHint {
  Ints min;
  Ints opt;
  Ints max;
  bool fixed = false;  // the three are the same, and no other shape runs

  static ShapeHint exactly(const Ints& shape) { return {shape, shape, shape, true}; }
};

// What stands behind Options.
struct Settings {
  static constexpr std::string_view kImportStage = "import";

  std::string device = "cpu";
  std::optional<int> threads;
  std::optional<std::string> precision;
  std::map<std::string, ShapeHint> shapes;
  std::optional<size_t> memory_limit;
  bool use_graphs = true;                     // on a GPU
  std::map<std::string, std::string> caches;  // from an engine file, for its device
  std::map<std::string, std::string> metadata;

  std::function<void(Severity, std::string_view)> log;
  // Called now and then during long work, which it may stop by throwing.
  std::function<void()> poll;
  // Sees the IR after kImportStage and after each pass.
  std::function<void(std::string_view stage, const ir::Module&)> observe;

  // The ordinal of the GPU that `device` names, or nothing for the CPU.
  std::optional<int> gpu() const;
  // Checks all but the shapes, which need the model.
  void check() const;
  // Logs what is about to be done, and polls.
  void progress(std::string_view message) const;
};

}  // namespace ranvier::detail
