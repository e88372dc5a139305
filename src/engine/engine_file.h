// What the sections of an engine file hold. See docs/engine-file.md.
#pragma once

#include <memory>
#include <string>

#include "engine/sections.h"
#include "engine/settings.h"
#include "onnx/model.h"

namespace ranvier::detail {

void write_engine(const onnx::Model& model, const Settings& settings, const std::map<std::string, std::string>& caches,
                  const ByteSink& sink);

// The saved options fill in those that `settings` lacks. Errors call the file `label`.
std::shared_ptr<const onnx::Model> read_engine(const std::string& label, const SharedBytes& file, Settings& settings);

}  // namespace ranvier::detail
