// Any bytes either load or are refused with an Error. A mutation rarely keeps a checksum, so the same bytes are also
// cut into the three sections of a file whose checksums are right.
#include <array>
#include <string_view>

#include "base/error.h"
#include "engine/core.h"
#include "engine/sections.h"

namespace {

using namespace ranvier::detail;

constexpr std::string_view kSeparator = "<section>";

bool loads(std::span<const std::byte> file) {
  Settings settings;
  settings.threads = 1;
  try {
    return Core::load(file, settings) != nullptr;
  } catch (const ranvier::Error&) {
    return false;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (loads(std::as_bytes(std::span(data, size)))) return 0;

  std::string_view rest(reinterpret_cast<const char*>(data), size);
  std::array sections = {Section{"options"}, Section{"graph"}, Section{"weights"}};
  for (Section& section : sections) {
    const std::string_view contents = rest.substr(0, rest.find(kSeparator));
    section.bytes = std::as_bytes(std::span(contents));
    rest.remove_prefix(std::min(rest.size(), contents.size() + kSeparator.size()));
  }
  std::vector<std::byte> file;
  write_sections(sections,
                 [&](std::span<const std::byte> bytes) { file.insert(file.end(), bytes.begin(), bytes.end()); });
  loads(file);
  return 0;
}
