#include "trtexec/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"

namespace ranvier::trtexec {
namespace {

template <class Number>
Number parse(std::string_view text, std::string_view expected) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) {
    fail("'{}' is not {}", text, expected);
  }
  return number;
}

Entry to_entry(const std::string& text) {
  const auto quotes = std::ranges::count(text, '\'');
  if (quotes == 0) {
    const size_t colon = text.rfind(':');
    if (colon == std::string::npos) fail("'{}' is not of the form name:value", text);
    return {text.substr(0, colon), text.substr(colon + 1)};
  }
  const size_t end = text.find("':", 1);
  if (quotes != 2 || text[0] != '\'' || end == std::string::npos) fail("{} is not of the form 'name':value", text);
  return {text.substr(1, end - 1), text.substr(end + 2)};
}

bool fits_wildcard(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  return star != std::string_view::npos && name.size() + 1 >= pattern.size() &&
         name.starts_with(pattern.substr(0, star)) && name.ends_with(pattern.substr(star + 1));
}

std::string list_names(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) text += fmt::format("{}'{}'", text.empty() ? "" : ", ", port.name());
  return text.empty() ? "none" : text;
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

double to_number(std::string_view text) { return parse<double>(text, "a number"); }
int64_t to_integer(std::string_view text) { return parse<int64_t>(text, "a whole number"); }

Ints to_sizes(std::string_view text) {
  Ints sizes;
  if (text.empty() || text == "scalar") return sizes;
  for (const std::string& part : split(text, 'x')) {
    sizes.push_back(parse<int64_t>(part, fmt::format("a size, so '{}' is no shape such as 1x3x224x224", text)));
  }
  return sizes;
}

std::string sizes_text(Span<int64_t> sizes) {
  std::string text;
  for (const int64_t size : sizes) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text.empty() ? "scalar" : text;
}

Entries to_entries(std::string_view text) {
  Entries entries;
  for (const std::string& part : split(text, ',')) {
    if (!part.empty()) entries.push_back(to_entry(part));
  }
  return entries;
}

std::vector<const std::string*> match(const Entries& entries, const std::vector<Port>& ports, std::string_view role) {
  std::vector<const std::string*> values(ports.size());
  for (const auto& [name, value] : entries) {
    if (name.empty() && ports.size() != 1) {
      fail("an empty name means the only {0}, but the model's {0}s are {1}", role, list_names(ports));
    }
    bool found = false;
    for (size_t i = 0; i < ports.size(); ++i) {
      const bool is_exact = name.empty() || name == ports[i].name();
      if (!is_exact && !fits_wildcard(name, ports[i].name())) continue;
      if (is_exact || values[i] == nullptr) values[i] = &value;
      found = true;
    }
    if (!found) fail("the model has no {0} '{1}'; its {0}s are {2}", role, name, list_names(ports));
  }
  return values;
}

}  // namespace ranvier::trtexec
