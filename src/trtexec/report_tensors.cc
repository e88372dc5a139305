#include <algorithm>
#include <cmath>

#include "base/atomic_file.h"
#include "base/numeric.h"
#include "cli/terminal.h"
#include "trtexec/bindings.h"
#include "trtexec/json.h"
#include "trtexec/log.h"
#include "trtexec/report.h"
#include "trtexec/text.h"

namespace ranvier::trtexec {
namespace {

// Each reads back exactly. JSON has no NaN or infinity: these are spelled as Python and JavaScript do.
std::string number_text(double number, DType dtype) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  return dtype == DType::Float64 ? fmt::format("{}", number) : fmt::format("{}", static_cast<float>(number));
}

std::string elements_text(const Value& value, std::string_view separator) {
  std::string text;
  const auto add = [&](const std::string& element) { text.append(text.empty() ? "" : separator).append(element); };
  const size_t count = element_count({value.shape().data(), value.shape().size()});
  if (value.dtype() == DType::String) {
    for (const std::string_view element : value.elements<std::string_view>()) add(json_string(std::string(element)));
  } else if (is_float(value.dtype())) {
    const Tensor doubles = as_doubles(value);
    for (const double element : std::span(doubles.as<double>(), count)) add(number_text(element, value.dtype()));
  } else {
    Ints integers(count);
    convert_row(DType::Int64, integers.data(), value.dtype(), value.data(), count);
    for (const int64_t element : integers) {
      add(value.dtype() == DType::UInt64 ? std::to_string(static_cast<uint64_t>(element)) : std::to_string(element));
    }
  }
  return text;
}

std::string json_list(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "\n" : ",\n") + item;
  return "[" + text + "\n]";
}

// As trtexec names the type in a file's name.
std::string_view short_name(DType dtype) {
  switch (dtype) {
    case DType::Float32: return "fp32";
    case DType::Float16: return "fp16";
    case DType::BFloat16: return "bf16";
    default: return name_of(dtype);
  }
}

}  // namespace

std::string layers_json(const Engine& engine, LayerDetail detail) {
  std::vector<std::string> layers;
  for (const Step& step : detail == LayerDetail::None ? std::vector<Step>() : engine.steps()) {
    const std::string name = json_string(layer_name(step));
    layers.push_back(
        detail == LayerDetail::Names
            ? name
            : fmt::format(R"({{"Name": {0}, "LayerType": {1}, "TacticName": {1}}})", name, json_string(step.kernel)));
  }
  std::vector<std::string> bindings;
  for (const auto* ports : {&engine.inputs(), &engine.outputs()}) {
    for (const Port& port : *ports) bindings.push_back(json_string(port.name()));
  }
  return fmt::format("{{\"Layers\": {},\n\"Bindings\": {}}}\n", json_list(layers), json_list(bindings));
}

std::vector<NamedTensor> tensors_of(const std::vector<Port>& ports, const Outputs& outputs) {
  std::vector<NamedTensor> tensors;
  const auto add = [&](std::string name, const Value& value) {
    if (value.kind() == Value::Kind::Tensor) tensors.push_back({std::move(name), value});
  };
  for (size_t i = 0; i < ports.size(); ++i) {
    add(ports[i].name(), outputs[i]);
    const Span<Value> items = outputs[i].items();
    for (size_t item = 0; item < items.size(); ++item) add(fmt::format("{}.{}", ports[i].name(), item), items[item]);
  }
  return tensors;
}

void print_outputs(const std::vector<NamedTensor>& outputs) {
  info("Output Tensors:");
  for (const auto& [name, value] : outputs) {
    info("{}: ({})", name, sizes_text(value.shape()));
    info("{}", elements_text(value, " "));
  }
}

std::string outputs_json(const std::vector<NamedTensor>& outputs) {
  std::vector<std::string> items;
  items.reserve(outputs.size());
  for (const auto& [name, value] : outputs) {
    items.push_back(fmt::format(R"({{"name": {}, "dimensions": "{}", "values": [{}]}})", json_string(name),
                                sizes_text(value.shape()), elements_text(value, ", ")));
  }
  return json_list(items) + "\n";
}

void write_raw(const NamedTensor& tensor, std::string_view role) {
  const Value& value = tensor.value;
  if (value.kind() != Value::Kind::Tensor || value.dtype() == DType::String) {
    return warn("'{}' is not a tensor of numbers, so it has no raw file.", tensor.name);
  }
  std::string path = fmt::format("{}.{}.", tensor.name, role);
  for (const int64_t size : value.shape()) path += std::to_string(size) + ".";
  path += fmt::format("{}.raw", short_name(value.dtype()));
  std::ranges::replace_if(
      path, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '.' && letter != '-'; }, '_');
  info("Writing raw {} '{}' to {}", role, tensor.name, path);
  write_file(path, {static_cast<const char*>(value.data()), value.bytes()});
}

void write_file(const std::string& path, std::string_view contents) {
  const cli::HeldSignals held;
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(contents)));
  file.commit();
}

}  // namespace ranvier::trtexec
