#pragma once

#include <map>
#include <string>

namespace ranvier::tools::plugin {

// Reads `{"node": "Operator", ...}`, where each operator's name must be an identifier of its own.
std::map<std::string, std::string> parse_mapping(const std::string& text);

}  // namespace ranvier::tools::plugin
