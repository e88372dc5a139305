#include "tools/outputs.h"

#include <algorithm>
#include <set>

#include "base/atomic_file.h"
#include "base/error.h"
#include "tools/npy.h"

namespace ranvier::tools {
namespace {

// File systems allow 255 bytes.
constexpr size_t kLongestStem = 200;

bool is_upper(char c) { return 'A' <= c && c <= 'Z'; }

std::string safe_stem(const std::string& name) {
  std::string stem = name.empty() ? "_" : name.substr(0, kLongestStem);
  for (size_t i = 0; i < stem.size(); ++i) {
    const char c = stem[i];
    const bool plain = ('a' <= c && c <= 'z') || is_upper(c) || ('0' <= c && c <= '9');
    if (!plain && (i == 0 || (c != '.' && c != '-'))) stem[i] = '_';
  }
  return stem;
}

std::string lower_case(std::string text) {
  for (char& c : text) c = is_upper(c) ? c - 'A' + 'a' : c;
  return text;
}

void collect(const std::string& name, const Value& value, std::vector<WrittenTensor>& tensors) {
  if (value.kind() == Value::Kind::Tensor) tensors.push_back({name, value});
  if (value.kind() == Value::Kind::Map) {
    tensors.push_back({name + ".keys", value.keys()});
    tensors.push_back({name + ".values", value.values()});
  }
  for (size_t i = 0; i < value.items().size(); ++i) collect(fmt::format("{}.{}", name, i), value.items()[i], tensors);
}

}  // namespace

std::vector<std::string> file_names(const std::vector<std::string>& names) {
  std::vector<std::string> files(names.size());
  std::set<std::string> taken;
  // Names that are safe as they stand choose first, so that they are never the ones to be numbered.
  for (const bool unchanged : {true, false}) {
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string stem = safe_stem(names[i]);
      if ((stem == names[i]) != unchanged) continue;
      files[i] = stem + ".npy";
      for (int number = 2; !taken.insert(lower_case(files[i])).second; ++number) {
        files[i] = fmt::format("{}_{}.npy", stem, number);
      }
    }
  }
  return files;
}

std::vector<WrittenTensor> write_outputs(std::span<const detail::PortInfo> ports, std::span<const Value> outputs,
                                         const std::filesystem::path& folder) {
  std::vector<WrittenTensor> tensors;
  std::set<std::string> seen;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (seen.insert(ports[i].name).second) collect(ports[i].name, outputs[i], tensors);
  }
  std::vector<std::string> names(tensors.size());
  std::transform(tensors.begin(), tensors.end(), names.begin(), [](const WrittenTensor& each) { return each.name; });
  const std::vector<std::string> files = file_names(names);

  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("cannot make the folder '{}': {}", folder.string(), error.message());
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i].path = folder / files[i];
    AtomicFile file(tensors[i].path);
    write_npy(tensors[i].value, [&](std::span<const std::byte> bytes) { file.write(bytes); });
    file.commit();
  }
  return tensors;
}

}  // namespace ranvier::tools
