#include "onnx/read/tensors.h"

#include <ranvier_onnx.pb.h>

#include <charconv>
#include <climits>
#include <cstring>

#include "base/error.h"
#include "onnx/import.h"
#include "onnx/read/wire.h"

namespace ranvier::onnx {
namespace {

constexpr int64_t kMaxSparseBytes = int64_t{1} << 31;

using Bytes = std::span<const std::byte>;

// What a tensor's header promises.
struct Layout {
  DType dtype;
  Extents shape;

  int64_t count() const { return element_count(shape); }
  // Types narrower than a byte are packed in a file.
  uint64_t stored_bytes() const {
    const int64_t bytes = byte_count(dtype, shape);
    const int bits = bits_of(dtype);
    return bits < 8 ? bytes / 8 * bits + divide_up(bytes % 8 * bits, 8) : bytes;
  }
};

Extents checked_shape(IntSpan dims) {
  if (std::any_of(dims.begin(), dims.end(), [](int64_t size) { return size < 0; })) {
    fail("its shape {} has a negative size", to_string(dims));
  }
  return dims;
}

Layout layout_of(const proto::TensorProto& tensor) {
  if (tensor.data_type() <= 0 || tensor.data_type() >= kDTypeCount) {
    fail("its element type, number {}, is not one that ONNX defines", tensor.data_type());
  }
  return {static_cast<DType>(tensor.data_type()), checked_shape({tensor.dims().data(), size_t(tensor.dims_size())})};
}

void expect_count(const Layout& layout, uint64_t found, uint64_t expected, const char* unit) {
  if (found == expected) return;
  fail("it holds {} {}, but {} of shape {} needs {}", found, unit, name_of(layout.dtype), to_string(layout.shape),
       expected);
}

Tensor unpack(const Layout& layout, Bytes bytes) {
  Tensor tensor = Tensor::allocate(layout.dtype, layout.shape);
  const int bits = bits_of(layout.dtype);
  for (int64_t i = 0, count = layout.count(); i < count; ++i) {
    const size_t first = i * bits / 8;
    auto pair = static_cast<unsigned>(bytes[first]);
    if (first + 1 < bytes.size()) pair |= static_cast<unsigned>(bytes[first + 1]) << 8;
    tensor.data[i] = static_cast<std::byte>(pair >> (i * bits % 8) & ((1U << bits) - 1));
  }
  return tensor;
}

// Borrows `bytes` where they have an owner and need no change.
Tensor from_bytes(const Layout& layout, Bytes bytes, const std::shared_ptr<const Storage>& owner = nullptr) {
  if (layout.dtype == DType::String) fail("strings cannot be stored as raw or external data");
  expect_count(layout, bytes.size(), layout.stored_bytes(), "bytes");
  Tensor tensor{layout.dtype, layout.shape, const_cast<std::byte*>(bytes.data()), owner};
  if (bits_of(layout.dtype) < 8) {
    tensor = unpack(layout, bytes);
  } else if (layout.dtype == DType::Bool) {
    tensor = tensor.clone();
    for (std::byte& byte : std::span(tensor.data, bytes.size())) byte = static_cast<std::byte>(byte != std::byte{0});
  } else {
    return tensor.kept();
  }
  if (owner) owner->evict(bytes.data(), bytes.size());
  return tensor;
}

// Each of `values` gives its low `width` bytes.
template <class T>
Tensor from_field(const Layout& layout, const google::protobuf::RepeatedField<T>& values, size_t width = sizeof(T)) {
  // Only here are six-bit floats not packed.
  const bool one_each = bits_of(layout.dtype) == 6;
  expect_count(layout, values.size(), one_each ? layout.count() : layout.stored_bytes() / width, "values");
  std::vector<std::byte> bytes(values.size() * width);
  for (int i = 0; i < values.size(); ++i) std::memcpy(&bytes[i * width], &values[i], width);
  if (!one_each) return from_bytes(layout, bytes);
  for (std::byte& byte : bytes) byte &= std::byte{0x3f};
  return Tensor{layout.dtype, layout.shape, bytes.data()}.clone();
}

Tensor from_strings(const Layout& layout, const proto::TensorProto& source, StringPool& strings) {
  expect_count(layout, source.string_data_size(), layout.count(), "strings");
  Tensor tensor = Tensor::allocate(DType::String, layout.shape);
  auto* element = tensor.as<StringElement>();
  for (const std::string& text : source.string_data()) *element++ = strings.intern(text);
  return tensor;
}

uint64_t parse_number(const proto::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("the {} of its external data is '{}', not a number of bytes", entry.key(), text);
  }
  return number;
}

}  // namespace

ExternalData external_data_of(const proto::TensorProto& tensor) {
  ExternalData data{.length = layout_of(tensor).stored_bytes()};
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") data.location = entry.value();
    if (entry.key() == "offset") data.offset = parse_number(entry);
    // Some writers give 0 for "as much as the shape needs".
    if (entry.key() == "length" && parse_number(entry) != 0) data.length = parse_number(entry);
  }
  if (data.location.empty()) fail("its data is external, but no file is named");
  return data;
}

Tensor decode(const proto::TensorProto& tensor, const SharedBytes& store, StringPool& strings) {
  const Layout layout = layout_of(tensor);
  if (tensor.has_segment()) fail("tensors stored in segments are not supported");
  if (tensor.data_location() == proto::TensorProto::EXTERNAL) {
    const ExternalData data = external_data_of(tensor);
    if (data.location != kStoreLocation || data.offset % HostMemory::kAlignment != 0 ||
        data.offset > store.bytes.size() || data.length > store.bytes.size() - data.offset) {
      fail("its external data {} is not at hand", data.location);
    }
    return from_bytes(layout, store.bytes.subspan(data.offset, data.length), store.owner);
  }
  if (!tensor.raw_data().empty()) return from_bytes(layout, std::as_bytes(std::span(tensor.raw_data())));
  switch (layout.dtype) {
    case DType::String: return from_strings(layout, tensor, strings);
    case DType::Float32:
    case DType::Complex64: return from_field(layout, tensor.float_data());
    case DType::Float64:
    case DType::Complex128: return from_field(layout, tensor.double_data());
    case DType::Int64: return from_field(layout, tensor.int64_data());
    case DType::UInt32:
    case DType::UInt64: return from_field(layout, tensor.uint64_data(), size_of(layout.dtype));
    default: return from_field(layout, tensor.int32_data(), size_of(layout.dtype));
  }
}

Tensor decode(const proto::SparseTensorProto& sparse, const SharedBytes& store, StringPool& strings) {
  const Tensor values = decode(sparse.values(), store, strings);
  const Tensor indices = decode(sparse.indices(), store, strings);
  const Extents shape = checked_shape({sparse.dims().data(), size_t(sparse.dims_size())});
  if (byte_count(values.dtype, shape) > kMaxSparseBytes) fail("as a dense tensor it would take more than 2 GiB");
  // An index is either a flat position or one coordinate for each axis.
  const Extents bounds = indices.rank() == 1 ? Extents{element_count(shape)} : shape;
  const int64_t count = values.count();
  if (indices.dtype != DType::Int64 || indices.count() != count * static_cast<int64_t>(bounds.size())) {
    fail("its indices, {} {}, do not fit {} values", name_of(indices.dtype), to_string(indices.shape), count);
  }
  Tensor dense = Tensor::zeros(values.dtype, shape);
  const size_t width = size_of(values.dtype);
  const auto* index = indices.as<int64_t>();
  for (int64_t i = 0; i < count; ++i) {
    int64_t position = 0;
    for (const int64_t bound : bounds) {
      if (*index < 0 || *index >= bound) fail("its index {} lies outside the shape {}", *index, to_string(shape));
      position = position * bound + *index++;
    }
    std::memcpy(dense.data + position * width, values.data + i * width, width);
  }
  return dense;
}

Tensor read_tensor(std::span<const std::byte> bytes, StringPool& strings) {
  proto::TensorProto tensor;
  if (bytes.size() > INT_MAX || !tensor.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    fail("it is not a serialised ONNX tensor");
  }
  return decode(tensor, {}, strings);
}

}  // namespace ranvier::onnx
