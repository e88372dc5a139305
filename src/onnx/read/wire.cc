#include "onnx/read/wire.h"

#include <algorithm>
#include <optional>

#include "onnx/faults.h"
#include "onnx/read/sniff.h"
#include "ranvier/dtype.h"

namespace ranvier::onnx {
namespace {

// Anything shorter is left to protobuf.
constexpr uint64_t kLarge = 1024;

enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, Tensor };
enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
enum TensorField : uint8_t {
  kDataType = 2,
  kFloatData = 4,
  kRawData = 9,
  kDoubleData = 10,
  kExternalData = 13,
  kDataLocation = 14,
};

// The fields that lead to tensors.
std::optional<Message> child_of(Message parent, uint64_t field) {
  struct Edge {
    Message parent;
    uint64_t field;
    Message child;
  };
  static constexpr Edge kEdges[] = {
      {Message::Model, 7, Message::Graph},      {Message::Model, 25, Message::Function},
      {Message::Function, 7, Message::Node},    {Message::Graph, 1, Message::Node},
      {Message::Graph, 5, Message::Tensor},     {Message::Node, 5, Message::Attribute},
      {Message::Attribute, 5, Message::Tensor}, {Message::Attribute, 6, Message::Graph},
  };
  for (const Edge& edge : kEdges) {
    if (edge.parent == parent && edge.field == field) return edge.child;
  }
  return std::nullopt;
}

void put_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

void put_delimited(std::string& out, uint64_t field, std::string_view bytes) {
  put_varint(out, field << 3 | kDelimited);
  put_varint(out, bytes.size());
  out += bytes;
}

void put_external_entry(std::string& out, std::string_view key, std::string_view value) {
  std::string entry;
  put_delimited(entry, 1, key);
  put_delimited(entry, 2, value);
  put_delimited(out, kExternalData, entry);
}

struct Field {
  uint64_t number = 0;
  uint64_t type = 0;
  uint64_t varint = 0;
  uint64_t begin = 0;  // of its tag
  uint64_t payload = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - payload; }
  bool is_large() const { return type == kDelimited && size() >= kLarge; }
};

class Splitter {
 public:
  Splitter(const InputFile& file, Spool& store) : file_(&file), size_(file.size()), store_(store) {}
  Splitter(std::span<const std::byte> bytes, Spool& store) : size_(bytes.size()), window_(bytes), store_(store) {}

  std::string split() {
    std::string head;
    copy(0, std::min<uint64_t>(size_, 512), head);
    refuse_other_formats(head);
    return rewrite(Message::Model, 0, size_, 0);
  }

 private:
  // At least one byte, from `offset` on.
  std::span<const std::byte> bytes_at(uint64_t offset) {
    if (offset < window_start_ || offset >= window_start_ + window_.size()) {
      buffer_.resize(std::min<uint64_t>(size_ - offset, 16 << 10));
      file_->read(offset, buffer_);
      window_ = buffer_;
      window_start_ = offset;
    }
    return window_.subspan(offset - window_start_);
  }

  void copy(uint64_t begin, uint64_t end, std::string& out) {
    while (begin < end) {
      const auto bytes = bytes_at(begin);
      const size_t count = std::min<uint64_t>(bytes.size(), end - begin);
      out.append(reinterpret_cast<const char*>(bytes.data()), count);
      begin += count;
    }
  }

  [[noreturn]] static void refuse(uint64_t offset) {
    fail("this is not an ONNX model, or it is damaged: the bytes at offset {} make no sense", offset);
  }

  uint64_t read_varint(uint64_t& offset, uint64_t end) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && offset < end; shift += 7) {
      const auto byte = static_cast<uint64_t>(bytes_at(offset++)[0]);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    refuse(offset);
  }

  Field read_field(Message parent, uint64_t offset, uint64_t end) {
    Field field{.begin = offset};
    const uint64_t tag = read_varint(offset, end);
    field.number = tag >> 3;
    field.type = tag & 7;
    uint64_t size = 0;
    switch (field.type) {
      case kVarint: field.varint = read_varint(offset, end); break;
      case kFixed64: size = 8; break;
      case kDelimited: size = read_varint(offset, end); break;
      case kFixed32: size = 4; break;
      default: refuse(field.begin);
    }
    if (size > end - offset && parent == Message::Model && child_of(parent, field.number)) {
      fail_with_remedy(fmt::format("the model is cut short: it has {} bytes, and at least {} more should follow", size_,
                                   size - (end - offset)),
                       "download or copy it again");
    }
    if (size > end - offset || field.number == 0) refuse(field.begin);
    field.payload = offset;
    field.end = offset + size;
    return field;
  }

  std::string rewrite(Message message, uint64_t begin, uint64_t end, int depth) {
    if (depth > kMaxMessageDepth) fail("its subgraphs nest more than {} deep", kMaxSubgraphDepth);
    if (message == Message::Tensor) return rewrite_tensor(begin, end);
    std::string out;
    while (begin < end) {
      const Field field = read_field(message, begin, end);
      if (const auto child = field.is_large() ? child_of(message, field.number) : std::nullopt) {
        put_delimited(out, field.number, rewrite(*child, field.payload, field.end, depth + 1));
      } else {
        copy(field.begin, field.end, out);
      }
      begin = field.end;
    }
    return out;
  }

  // The one large field of a tensor that holds its elements as they lie in memory.
  std::optional<Field> find_plain_data(uint64_t begin, uint64_t end) {
    std::optional<Field> data;
    uint64_t type = 0;
    while (begin < end) {
      const Field field = read_field(Message::Tensor, begin, end);
      if (field.number == kDataType) type = field.varint;
      if (field.number == kExternalData) return std::nullopt;
      if (field.number == kRawData || field.number == kFloatData || field.number == kDoubleData) {
        if (data || !field.is_large()) return std::nullopt;
        data = field;
      }
      begin = field.end;
    }
    if (!data || data->number == kRawData) return data;
    const DType expected = data->number == kFloatData ? DType::Float32 : DType::Float64;
    return type == static_cast<uint64_t>(expected) ? data : std::nullopt;
  }

  std::string rewrite_tensor(uint64_t begin, uint64_t end) {
    std::string out;
    const std::optional<Field> data = find_plain_data(begin, end);
    copy(begin, data ? data->begin : end, out);
    if (!data) return out;
    copy(data->end, end, out);

    store_.align(HostMemory::kAlignment);
    put_external_entry(out, "location", kStoreLocation);
    put_external_entry(out, "offset", std::to_string(store_.size()));
    put_external_entry(out, "length", std::to_string(data->size()));
    put_varint(out, kDataLocation << 3 | kVarint);
    put_varint(out, 1);
    if (file_ != nullptr) {
      store_.append(*file_, data->payload, data->size());
    } else {
      store_.append(window_.subspan(data->payload, data->size()));
    }
    return out;
  }

  const InputFile* file_ = nullptr;  // null where the window holds everything
  uint64_t size_;
  std::span<const std::byte> window_;
  uint64_t window_start_ = 0;
  std::vector<std::byte> buffer_;
  Spool& store_;
};

}  // namespace

std::string split_weights(const InputFile& file, Spool& store) { return Splitter(file, store).split(); }
std::string split_weights(std::span<const std::byte> bytes, Spool& store) { return Splitter(bytes, store).split(); }

}  // namespace ranvier::onnx
