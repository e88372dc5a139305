#pragma once

#include "tools/compare/side.h"

namespace ranvier::tools {

struct ViewOptions {
  detail::Settings settings;
  bool profile = false;
  Sample sample;  // to profile on
  std::optional<double> timeout;
};

// One HTML page that needs no other file. A model with faults gets one too.
std::string view(const ModelSource& source, const ViewOptions& options);

// Throws where that is the model's own file.
void save_page(const ModelSource& source, std::string_view page, const std::filesystem::path& path);

}  // namespace ranvier::tools
