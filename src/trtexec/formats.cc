#include "trtexec/formats.h"

#include <algorithm>

#include "base/dtype.h"
#include "tools/edit.h"
#include "trtexec/log.h"
#include "trtexec/text.h"

namespace ranvier::trtexec {
namespace {

using Types = std::map<std::string, DType>;

// "fp16:chw" or "fp16:chw+hwc8"
DType type_in(const std::string& format) {
  static const Types kTypes = {{"fp32", DType::Float32}, {"fp16", DType::Float16}, {"bf16", DType::BFloat16},
                               {"int32", DType::Int32},  {"int64", DType::Int64},  {"int8", DType::Int8},
                               {"uint8", DType::UInt8},  {"bool", DType::Bool}};
  const std::vector<std::string> parts = split(format, ':');
  if (parts.size() != 2 || !kTypes.contains(parts[0]))
    fail("'{}' is not a type and a layout, such as fp16:chw", format);
  if (std::ranges::count(split(parts[1], '+'), "chw") == 0) {
    warn("The layout '{}' is ignored: inputs and outputs are always row-major (chw).", parts[1]);
  }
  return kTypes.at(parts[0]);
}

// Adds the ports whose type must change.
void read_types(const Flags& flags, const std::string& flag, const std::vector<Port>& ports, Types& changes) {
  if (!flags.has(flag)) return;
  flags.read(flag, "", [&](const std::string& text) {
    std::vector<DType> types;
    for (const std::string& format : split(text, ',')) types.push_back(type_in(format));
    if (types.size() != 1 && types.size() != ports.size()) {
      fail("it has {} formats, but needs one for all, or one for each of {}", types.size(), ports.size());
    }
    for (size_t i = 0; i < ports.size(); ++i) {
      const Port& port = ports[i];
      const DType type = types[i % types.size()];
      if (type == port.dtype()) continue;
      // Real numbers as int8 would need a calibrated scale, and one format for all is not meant for the indices.
      const bool changes_kind = is_float(type) != is_float(port.dtype());
      if (changes_kind && (type == DType::Int8 || types.size() < ports.size())) {
        warn("--{} is ignored for '{}', which stays {}.", flag, port.name(), name_of(port.dtype()));
      } else {
        changes[port.name()] = type;
      }
    }
  });
}

}  // namespace

Model read_with_formats(const Flags& flags) {
  const std::filesystem::path path = flags.text("onnx").value_or("");
  Model model(path);
  Types changes;
  read_types(flags, "inputIOFormats", model.inputs(), changes);
  read_types(flags, "outputIOFormats", model.outputs(), changes);
  if (changes.empty()) return model;
  tools::Document document(tools::ModelSource{path}.read());
  tools::edit(document, {.retype = changes});
  const std::string edited = document.serialized();
  return Model(Span<std::byte>(std::as_bytes(std::span(edited))));
}

}  // namespace ranvier::trtexec
