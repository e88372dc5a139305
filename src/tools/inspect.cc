#include "tools/inspect.h"

#include <algorithm>

#include "engine/sections.h"
#include "ir/text.h"
#include "passes/pipeline.h"

namespace ranvier::tools {
namespace {

constexpr std::string_view kAllStages = "all";
constexpr std::string_view kFinalStage = "final";

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace

std::shared_ptr<const detail::Core> open_engine(const std::filesystem::path& path, detail::Settings settings) {
  if (detail::is_engine_file(path)) return detail::Core::load(path, std::move(settings));
  return detail::Core::build(path, std::move(settings));
}

std::vector<std::string> stage_names() {
  std::vector<std::string> names = {std::string(detail::Settings::kImportStage)};
  for (const std::string_view pass : passes::pass_names()) {
    if (!contains(names, pass)) names.emplace_back(pass);
  }
  names.emplace_back(kFinalStage);
  names.emplace_back(kAllStages);
  return names;
}

Inspection inspect(const std::filesystem::path& path, detail::Settings settings, const InspectOptions& options) {
  Inspection inspection;
  settings.observe = [&](std::string_view stage, const ir::Module& module) {
    if (contains(options.stages, stage) || contains(options.stages, kAllStages)) {
      inspection.ir.emplace_back(stage, ir::print(module));
    }
  };
  const auto core = open_engine(path, std::move(settings));
  inspection.inputs = core->signature().inputs();
  inspection.outputs = core->signature().outputs();
  if (contains(options.stages, kFinalStage)) {
    inspection.ir.emplace_back("every pass", ir::print(core->program().module()));
  }
  if (options.plan) inspection.plan = core->program().describe();
  return inspection;
}

}  // namespace ranvier::tools
