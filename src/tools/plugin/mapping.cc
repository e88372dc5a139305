#include "tools/plugin/mapping.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"

namespace ranvier::tools::plugin {

std::map<std::string, std::string> parse_mapping(const std::string& text) {
  const nlohmann::json parsed = nlohmann::json::parse(text, nullptr, false);
  if (!parsed.is_object())
    fail(R"(the mapping must be a JSON object, such as '{{"node": "MyOperator"}}', but it is {})", text);
  std::map<std::string, std::string> mapping;
  std::set<std::string> names;
  for (const auto& [node, value] : parsed.items()) {
    const std::string name = value.is_string() ? value.get<std::string>() : "";
    const auto is_plain = [](unsigned char c) { return c < 128 && (std::isalnum(c) != 0 || c == '_'); };
    if (name.empty() || name.size() > 100 || !std::ranges::all_of(name, is_plain)) {
      fail("the mapping gives node '{}' the name {}; use up to 100 letters, digits and '_'", node, value.dump());
    }
    if (!names.insert(name).second) fail("the mapping gives two nodes the name '{}'", name);
    mapping[node] = name;
  }
  return mapping;
}

}  // namespace ranvier::tools::plugin
