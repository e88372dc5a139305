#include "engine/plugins.h"

#include "base/error.h"
#include "onnx/registered.h"
#include "onnx/table.h"
#include "ranvier/load_plugin.h"

namespace ranvier {

void load_plugin(const std::filesystem::path& library) { onnx::register_operators(plugins::open_library(library)); }

void detail::require_registered(const std::vector<plugins::Identity>& operators) {
  std::string missing;
  for (const auto& [domain, name, version, library] : operators) {
    // A later release may have made it one of its own.
    if (onnx::is_built_in(domain, name)) continue;
    const auto found = plugins::find(domain, name, version);
    if (found && found->instantiate && found->identity.version == version) continue;
    missing += fmt::format("\n  {} (domain '{}', version {}), ", name, domain, version);
    missing += library.empty() ? "a Python callback; define it first by register_operator"
                               : fmt::format("from the plugin {}; load that first by load_plugin or --plugin", library);
  }
  if (!missing.empty()) fail("it needs custom operators that this process has not been given:{}", missing);
}

}  // namespace ranvier
