#include "engine/values.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "onnx/containers.h"
#include "runtime/queue.h"

namespace ranvier {

Value::Value(DType dtype, const void* data, Span<int64_t> shape)
    : kind_(Kind::Tensor), dtype_(dtype), rank_(shape.size()), data_(data) {
  static_assert(sizeof(shape_) == kMaxRank * sizeof(int64_t));
  if (shape.size() > kMaxRank) fail("a tensor has rank {}, and at most {} is supported", shape.size(), kMaxRank);
  std::copy(shape.begin(), shape.end(), shape_);
  size_ = element_count({shape.data(), shape.size()});
}

Value Value::sequence(Span<Value> items) {
  Value value;
  value.kind_ = Kind::Sequence;
  value.data_ = items.data();
  value.size_ = items.size();
  return value;
}

Value Value::map(const Value& keys, const Value& values) {
  if (keys.rank_ != 1 || values.rank_ != 1 || keys.size_ != values.size_) {
    fail("the keys and values of a map must be two tensors of rank 1 and of one length");
  }
  Value value;
  value.kind_ = Kind::Map;
  value.key_dtype_ = keys.dtype_;
  value.keys_ = keys.data_;
  value.dtype_ = values.dtype_;
  value.data_ = values.data_;
  value.size_ = values.size_;
  return value;
}

Value Value::keys() const {
  return kind_ == Kind::Map ? Value(key_dtype_, keys_, {static_cast<int64_t>(size_)}) : Value();
}
Value Value::values() const {
  return kind_ == Kind::Map ? Value(dtype_, data_, {static_cast<int64_t>(size_)}) : Value();
}

size_t Value::bytes() const {
  if (kind_ != Kind::Tensor) return 0;
  return size_ * (dtype_ == DType::String ? sizeof(std::string_view) : size_of(dtype_));
}

void Value::expect(DType dtype) const {
  if (kind_ != Kind::Tensor) fail("this value has no elements, as it is not a tensor");
  if (dtype != dtype_) fail("this tensor has element type {}, and was read as {}", name_of(dtype_), name_of(dtype));
}

namespace detail {
namespace {

std::string_view describe(Value::Kind kind) {
  constexpr std::string_view kNames[] = {"empty (None)", "a tensor", "a sequence", "a map"};
  return kNames[static_cast<size_t>(kind)];
}

size_t alignment_of(DType dtype) {
  const bool is_pair = dtype == DType::Complex64 || dtype == DType::Complex128;
  return std::max<size_t>(1, size_of(dtype) / (is_pair ? 2 : 1));
}

// Kernels rely on 0 and 1, while Pillow, for one, makes bool arrays in which true is 255.
bool holds_plain_bools(const Value& value) {
  const auto* bytes = static_cast<const char*>(value.data());
  uint64_t seen = 0;
  size_t i = 0;
  for (const size_t size = value.bytes(); i + sizeof(seen) <= size; i += sizeof(seen)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + i, sizeof(word));
    seen |= word;
  }
  for (; i < value.bytes(); ++i) seen |= static_cast<uint8_t>(bytes[i]);
  return (seen & ~0x0101010101010101) == 0;
}

void expect_kind(const PortInfo& port, const Value& value, Value::Kind kind, std::string_view subject = "input") {
  if (value.kind() != kind) {
    fail("{} '{}' is {}, but the model expects {}", subject, port.name, describe(value.kind()), describe(port));
  }
}

void bind_tensor(const PortInfo& port, const Value& value, runtime::Allowance& run, Tensor& tensor) {
  if (value.dtype() != port.dtype && port.dtype != DType::Undefined) {
    fail("input '{}' has element type {}, but the model expects {}", port.name, name_of(value.dtype()),
         name_of(port.dtype));
  }
  const IntSpan shape(value.shape().data(), value.shape().size());
  port.check_shape(shape);
  if (byte_count(value.dtype(), shape) > 0) {
    if (value.data() == nullptr) fail("input '{}' has shape {}, but its data is null", port.name, to_string(shape));
    if ((reinterpret_cast<uintptr_t>(value.data()) & (alignment_of(value.dtype()) - 1)) != 0) {
      fail("input '{}' is not aligned to the {} bytes that {} needs", port.name, alignment_of(value.dtype()),
           name_of(value.dtype()));
    }
  }

  const auto is_on_gpu = [&] { return run.queue && run.queue->holds(value.data()); };
  if (value.dtype() == DType::String) {
    if (is_on_gpu()) fail("input '{}' holds strings, which must be in the host's memory", port.name);
    tensor = Tensor::allocate(DType::String, shape);
    const Span<std::string_view> texts = value.elements<std::string_view>();
    std::transform(texts.begin(), texts.end(), tensor.as<StringElement>(),
                   [&](std::string_view text) { return run.strings.intern(text); });
  } else if (value.dtype() == DType::Bool && !is_on_gpu() && !holds_plain_bools(value)) {
    tensor = Tensor::allocate(DType::Bool, shape);
    const auto* bytes = static_cast<const uint8_t*>(value.data());
    std::transform(bytes, bytes + value.bytes(), tensor.as<bool>(), [](uint8_t byte) { return byte != 0; });
  } else {
    tensor = {value.dtype(), shape, static_cast<std::byte*>(const_cast<void*>(value.data()))};
  }
}

Datum bind_sequence(const PortInfo& port, const Value& value, runtime::Allowance& run) {
  expect_kind(port, value, Value::Kind::Sequence);
  std::vector<Datum> items;
  for (const Value& item : value.items()) {
    expect_kind(port, item, Value::Kind::Tensor, "an item of input");
    bind_tensor(port, item, run, items.emplace_back().tensor());
  }
  return Datum::list(std::move(items));
}

Datum bind_map(const PortInfo& port, const Value& value, runtime::Allowance& run) {
  expect_kind(port, value, Value::Kind::Map);
  if (value.keys().dtype() != port.key_dtype) {
    fail("input '{}' has {} keys, but the model expects a {}", port.name, name_of(value.keys().dtype()),
         describe(port));
  }
  Tensor keys;
  Tensor values;
  bind_tensor({port.name, port.key_dtype}, value.keys(), run, keys);
  bind_tensor(port, value.values(), run, values);
  return onnx::make_map(keys, values);
}

}  // namespace

void bind_input(const PortInfo& port, const Value& value, runtime::Allowance& run, Datum& datum) {
  if (port.is_optional && value.kind() == Value::Kind::None) {
    datum = onnx::empty_optional();
  } else if (port.is_map()) {
    datum = bind_map(port, value, run);
  } else if (port.is_sequence) {
    datum = bind_sequence(port, value, run);
  } else {
    expect_kind(port, value, Value::Kind::Tensor);
    if (datum.is_list()) datum = {};
    bind_tensor(port, value, run, datum.tensor());
  }
}

Value ResultViews::view_maps(const Datum& datum) {
  const Value keys = view(onnx::keys_of(datum));
  const Value values = view(onnx::values_of(datum));
  if (values.shape().size() == 1) return Value::map(keys, values);
  std::vector<Value> maps;
  for (int64_t row = 0, rows = values.shape()[0]; row < rows; ++row) {
    const std::byte* start = static_cast<const std::byte*>(values.data()) + values.bytes() / rows * row;
    maps.push_back(Value::map(keys, {values.dtype(), start, keys.shape()}));
  }
  return Value::sequence(sequences_.emplace_back(std::move(maps)));
}

Value ResultViews::view(const Datum& datum) {
  if (datum.is_list()) {
    if (onnx::is_empty_optional(datum)) return {};
    if (onnx::is_map(datum)) return view_maps(datum);
    std::vector<Value> items;
    for (const Datum& item : datum.items()) items.push_back(view(item));
    return Value::sequence(sequences_.emplace_back(std::move(items)));
  }
  const Tensor& tensor = datum.tensor();
  if (tensor.dtype != DType::String) return {tensor.dtype, tensor.data, tensor.shape};
  // The text is copied, since the next run empties the pool before it reads its inputs, which these may be.
  std::vector<std::string>& texts = texts_.emplace_back();
  for (const StringElement element : std::span(tensor.as<StringElement>(), tensor.count())) {
    texts.emplace_back(text_of(element));
  }
  return {strings_.emplace_back(texts.begin(), texts.end()).data(), tensor.shape};
}

void ResultViews::clear() {
  sequences_.clear();
  texts_.clear();
  strings_.clear();
}

}  // namespace detail
}  // namespace ranvier
