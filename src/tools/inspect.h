#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/report.h"

namespace ranvier::tools {

// Builds a model or loads an engine, whichever the file holds.
std::shared_ptr<const detail::Core> open_engine(const std::filesystem::path& path, detail::Settings settings);

struct InspectOptions {
  // Where to print the IR: after "import", after a pass, after "all" of them, or in its "final" form.
  std::vector<std::string> stages;
  bool plan = false;
};

std::vector<std::string> stage_names();

Inspection inspect(const std::filesystem::path& path, detail::Settings settings, const InspectOptions& options);

}  // namespace ranvier::tools
