#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "engine/signature.h"
#include "ranvier/value.h"

namespace ranvier::tools {

// A name ending in ".npy" for each of `names`. None leaves its folder or is hidden, and no two are the same, even where
// case is ignored.
std::vector<std::string> file_names(const std::vector<std::string>& names);

struct WrittenTensor {
  std::string name;  // of the output, followed by ".N" for item N of a sequence
  Value value;
  std::filesystem::path path;
};

// Writes a .npy file for each tensor among the outputs, making `folder` if need be. Each file is whole or absent.
std::vector<WrittenTensor> write_outputs(std::span<const detail::PortInfo> ports, std::span<const Value> outputs,
                                         const std::filesystem::path& folder);

}  // namespace ranvier::tools
