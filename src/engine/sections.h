// The container of an engine file: tagged, checksummed sections behind a versioned header. See docs/engine-file.md.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"

namespace ranvier::detail {

using ByteSink = std::function<void(std::span<const std::byte>)>;

struct Section {
  std::string tag;  // of at most 8 bytes
  bool required = true;
  std::span<const std::byte> bytes;
  const Storage* storage = nullptr;  // where set, it is told which of the bytes have been read
};

void write_sections(std::span<const Section> sections, const ByteSink& sink);

// Checks every byte. Each section is aligned to 64.
std::vector<Section> read_sections(const SharedBytes& file);

bool starts_as_engine(std::span<const std::byte> bytes);
// False where the file cannot be read.
bool is_engine_file(const std::filesystem::path& path);

}  // namespace ranvier::detail
