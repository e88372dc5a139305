#include "engine/engine_file.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "engine/plugins.h"
#include "onnx/registered.h"

namespace ranvier::detail {
namespace {

constexpr const char* kOptions = "options";
constexpr const char* kGraph = "graph";
constexpr const char* kWeights = "weights";
constexpr const char* kMetadata = "metadata";
constexpr const char* kPlugins = "plugins";
constexpr const char* kCaches = "caches";

class FieldWriter {
 public:
  void integer(int64_t value) { bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value)); }
  void text(std::string_view value) {
    integer(value.size());
    bytes_ += value;
  }
  void shape(const Ints& sizes) {
    integer(sizes.size());
    for (const int64_t size : sizes) integer(size);
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

class FieldReader {
 public:
  explicit FieldReader(std::span<const std::byte> bytes) : rest_(bytes) {}

  int64_t integer() {
    int64_t value = 0;
    std::memcpy(&value, take(sizeof(value)), sizeof(value));
    return value;
  }
  std::string text() {
    const size_t size = integer();
    return {take(size), size};
  }
  Ints shape() {
    Ints sizes;
    for (int64_t rank = integer(); rank > 0; --rank) sizes.push_back(integer());
    return sizes;
  }

 private:
  const char* take(size_t size) {
    if (size > rest_.size()) fail("the engine file is damaged: its options end too soon");
    return reinterpret_cast<const char*>(std::exchange(rest_, rest_.subspan(size)).data());
  }

  std::span<const std::byte> rest_;
};

std::string encode_options(const Settings& settings) {
  FieldWriter writer;
  writer.text(settings.precision.value_or("fp32"));
  writer.integer(settings.shapes.size());
  for (const auto& [name, hint] : settings.shapes) {
    writer.text(name);
    writer.integer(hint.fixed);
    for (const Ints* shape : {&hint.min, &hint.opt, &hint.max}) writer.shape(*shape);
  }
  return writer.bytes();
}

void decode_options(std::span<const std::byte> bytes, Settings& settings) {
  FieldReader reader(bytes);
  settings.precision = settings.precision.value_or(reader.text());
  for (int64_t count = reader.integer(); count > 0; --count) {
    const std::string name = reader.text();
    ShapeHint hint;
    hint.fixed = reader.integer() != 0;
    for (Ints* shape : {&hint.min, &hint.opt, &hint.max}) *shape = reader.shape();
    settings.shapes.emplace(name, std::move(hint));
  }
}

using Entries = std::map<std::string, std::string>;

std::string encode_entries(const Entries& entries) {
  FieldWriter writer;
  writer.integer(entries.size());
  for (const auto& [key, value] : entries) {
    writer.text(key);
    writer.text(value);
  }
  return writer.bytes();
}

// Those that are there already stay.
void decode_entries(std::span<const std::byte> bytes, Entries& entries) {
  FieldReader reader(bytes);
  for (int64_t count = reader.integer(); count > 0; --count) {
    std::string key = reader.text();
    entries.emplace(std::move(key), reader.text());
  }
}

std::string encode_plugins(const std::vector<plugins::Identity>& operators) {
  FieldWriter writer;
  writer.integer(operators.size());
  for (const auto& [domain, name, version, library] : operators) {
    writer.text(domain);
    writer.text(name);
    writer.integer(version);
    writer.text(library);
  }
  return writer.bytes();
}

std::vector<plugins::Identity> decode_plugins(std::span<const std::byte> bytes) {
  FieldReader reader(bytes);
  std::vector<plugins::Identity> operators;
  for (int64_t count = reader.integer(); count > 0; --count) {
    operators.push_back({reader.text(), reader.text(), reader.integer(), reader.text()});
  }
  return operators;
}

std::span<const std::byte> find(const std::vector<Section>& sections, std::string_view tag) {
  const auto found = std::find_if(sections.begin(), sections.end(), [&](const Section& s) { return s.tag == tag; });
  if (found == sections.end()) fail("the engine file is damaged: it has no section '{}'", tag);
  return found->bytes;
}

}  // namespace

void write_engine(const onnx::Model& model, const Settings& settings, const Entries& caches, const ByteSink& sink) {
  const std::string options = encode_options(settings);
  const std::string graph = model.graph();
  const std::string metadata = encode_entries(settings.metadata);
  const std::string cached = encode_entries(caches);
  std::vector sections = {
      Section{kOptions, true, std::as_bytes(std::span(options))},
      Section{kGraph, true, std::as_bytes(std::span(graph))},
      Section{kWeights, true, model.weights(), &model.weight_storage()},
  };
  if (!settings.metadata.empty()) sections.push_back({kMetadata, false, std::as_bytes(std::span(metadata))});
  const std::vector<plugins::Identity> operators = onnx::registered_operators_in(model);
  const std::string plugins = encode_plugins(operators);
  if (!operators.empty()) sections.push_back({kPlugins, false, std::as_bytes(std::span(plugins))});
  if (!caches.empty()) sections.push_back({kCaches, false, std::as_bytes(std::span(cached))});
  write_sections(sections, sink);
}

std::shared_ptr<const onnx::Model> read_engine(const std::string& label, const SharedBytes& file, Settings& settings) {
  std::span<const std::byte> graph;
  std::span<const std::byte> weights;
  try {
    const std::vector<Section> sections = read_sections(file);
    for (const Section& section : sections) {
      if (section.tag == kPlugins) require_registered(decode_plugins(section.bytes));
      if (section.tag == kMetadata) decode_entries(section.bytes, settings.metadata);
      if (section.tag == kCaches) decode_entries(section.bytes, settings.caches);
      if (section.required && section.tag != kOptions && section.tag != kGraph && section.tag != kWeights) {
        fail("the engine file needs section '{}', which this release does not know; upgrade Ranvier", section.tag);
      }
    }
    decode_options(find(sections, kOptions), settings);
    graph = find(sections, kGraph);
    weights = find(sections, kWeights);
  } catch (const Error& error) {
    fail("{}: {}", label, error.what());
  }
  return onnx::Model::restore(label, graph, weights, file.owner);
}

}  // namespace ranvier::detail
