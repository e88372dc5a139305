#pragma once

#include <filesystem>

#include "ranvier/export.h"

namespace ranvier {

// Opens a library of operators, written to ranvier/plugin.h, for every later build and load of this process.
// A plugin that the program links, or opens by dlopen, is found without this.
RANVIER_API void load_plugin(const std::filesystem::path& library);

}  // namespace ranvier
