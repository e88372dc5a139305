#include "tools/feed.h"

#include <random>

#include "base/error.h"
#include "base/file.h"
#include "base/numeric.h"
#include "onnx/import.h"
#include "tools/npy.h"

namespace ranvier::tools {

Tensor read_tensor_file(const std::filesystem::path& path, DType expected, StringPool& strings) {
  const SharedBytes file = snapshot(path);
  try {
    if (starts_as_npy(file.bytes) || path.extension() == ".npy") return read_npy(file.bytes, expected, strings);
    if (path.extension() == ".pb") return onnx::read_tensor(file.bytes, strings).kept();
    fail("expected a .npy file, or a .pb file that holds a TensorProto");
  } catch (const Error& error) {
    fail("cannot read '{}': {}", path.string(), error.what());
  }
}

Tensor generated(DType dtype, const Ints& shape, uint32_t seed) {
  Tensor tensor = Tensor::zeros(dtype, shape);
  std::mt19937 random(std::mt19937::default_seed + seed);
  std::uniform_real_distribution<double> real(-1, 1);
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    if (is_float(dtype)) {
      set_element(tensor, i, real(random));
    } else if (is_integer(dtype) || dtype == DType::Bool) {
      set_integer_element(tensor, i, dtype == DType::UInt8 ? random() % 256 : 1);
    }
  }
  return tensor;
}

void Feed::read(const detail::PortInfo& port, const std::filesystem::path& path) {
  if (has(port.name) && !port.is_sequence) fail("input '{}' is given twice", port.name);
  StringPool strings;
  add(port, read_tensor_file(path, port.dtype, strings));
}

void Feed::generate(const detail::PortInfo& port, const Ints& shape) {
  port.check_shape(shape);
  add(port, generated(port.dtype, shape));
}

void Feed::set(const std::string& name, const Datum& value) {
  const detail::PortInfo port{.name = name, .is_sequence = value.is_list()};
  entries_[name] = {.is_sequence = value.is_list()};
  for (const Datum& item : value.is_list() ? value.items() : std::span(&value, 1)) add(port, item.tensor());
}

void Feed::add(const detail::PortInfo& port, const Tensor& tensor) {
  if (port.is_map()) fail("input '{}' is a map, which only the Python and C++ APIs can feed", port.name);
  Entry& entry = entries_[port.name];
  entry.is_sequence = port.is_sequence;
  entry.values.push_back(entry.arrays.emplace_back(tensor).value());
}

std::vector<Input> Feed::inputs() const {
  std::vector<Input> inputs;
  for (const auto& [name, entry] : entries_) {
    inputs.push_back({name, entry.is_sequence ? Value::sequence(entry.values) : entry.values.front()});
  }
  return inputs;
}

}  // namespace ranvier::tools
