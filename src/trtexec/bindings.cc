#include "trtexec/bindings.h"

#include "base/file.h"
#include "base/numeric.h"
#include "tools/feed.h"
#include "trtexec/log.h"
#include "trtexec/text.h"

namespace ranvier::trtexec {
namespace {

Tensor tensor_for(const Port& port, const Sizes& sizes, const Flags& pair, const std::string* file, uint32_t seed) {
  const Ints shape = sizes.are_values ? declared_sizes(port) : sizes.numbers;
  if (file) {
    info("Using values loaded from {} for input {}", *file, port.name());
    return pair.read("loadInputs", "", [&](const std::string&) {
      try {
        return read_raw(*file, port.dtype(), shape);
      } catch (const Error& error) {
        fail("input '{}': {}", port.name(), error.what());
      }
    });
  }
  if (sizes.are_values) {
    info("Set input shape tensor {} to: {}", port.name(), sizes_text(sizes.numbers));
    return converted(Tensor::of(shape, sizes.numbers), port.dtype());
  }
  info("Using random values for input {}", port.name());
  return tools::generated(port.dtype(), shape, seed);
}

}  // namespace

Tensor read_raw(const std::string& path, DType dtype, const Ints& shape) {
  if (dtype == DType::String) fail("strings cannot be read from a file of raw bytes");
  const InputFile file(path);
  const uint64_t needed = byte_count(dtype, shape);
  if (file.size() != needed && file.size() != 2 * needed) {
    fail(
        "'{}' has {} bytes, but {} of shape {} takes {}; the file must hold just the elements, as ndarray.tofile "
        "writes them",
        path, file.size(), name_of(dtype), sizes_text(shape), needed);
  }
  if (file.size() != needed) {
    warn("'{}' is twice as large as {} of shape {}. Only its first half is read; check its element type.", path,
         name_of(dtype), sizes_text(shape));
  }
  Tensor tensor = Tensor::allocate(dtype, shape);
  file.read(0, {tensor.data, needed});
  return tensor;
}

Tensor as_doubles(const Value& value) {
  Tensor doubles = Tensor::allocate(DType::Float64, IntSpan(value.shape().data(), value.shape().size()));
  convert_row(doubles.dtype, doubles.data, value.dtype(), value.data(), doubles.count());
  return doubles;
}

Bindings::Bindings(const std::vector<Port>& ports, const std::map<std::string, Sizes>& sizes, const Flags& pair) {
  const Entries entries = pair.read("loadInputs", "", to_entries);
  const auto files = pair.read("loadInputs", "", [&](const std::string&) { return match(entries, ports, "input"); });
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    if (!sizes.contains(port.name())) {
      if (files[i]) fail("--loadInputs: input '{}' is optional, so give its shape with --shapes", port.name());
      continue;
    }
    const Value& value =
        items_.emplace_back(arrays_.emplace_back(tensor_for(port, sizes.at(port.name()), pair, files[i], i)).value());
    info("Input binding for {} with dimensions {} is created.", port.name(), sizes_text(value.shape()));
    inputs_.push_back({port.name(), port.is_sequence() ? Value::sequence(Span<Value>(&value, 1)) : value});
  }
}

}  // namespace ranvier::trtexec
