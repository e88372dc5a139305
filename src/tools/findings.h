// What the model tools say, for a person or as JSON. Either way, names from a model cannot act on a terminal.
#pragma once

#include "tools/check.h"
#include "tools/compare/compare.h"
#include "tools/simplify/simplify.h"

namespace ranvier::tools {

// Each on a line of its own, after "KIND: ".
std::string to_text(std::string_view kind, const std::vector<Remark>& remarks);

std::string to_text(const Findings& findings);
std::string to_text(const Simplification& simplification);
std::string to_text(const Comparison& comparison);

std::string to_json(const std::vector<Remark>& remarks);
std::string to_json(const Findings& findings);
std::string to_json(const Simplification& simplification);
std::string to_json(const Comparison& comparison);

}  // namespace ranvier::tools
