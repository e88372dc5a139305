// Turns a Document back into a file.
#include <google/protobuf/io/coded_stream.h>

#include <climits>

#include "base/atomic_file.h"
#include "onnx/read/tensors.h"
#include "tools/model/original.h"

namespace ranvier::tools {

namespace {

using Bytes = std::span<const std::byte>;
using Sink = std::function<void(Bytes)>;

// From here on a tensor is a weight: it is not copied into a message, and it may go to a file of its own.
constexpr size_t kWeightBytes = 1024;
// So that a reader can map the larger ones.
constexpr size_t kPageBytes = 4096;
constexpr int kFirstVersionWithPlainInitializers = 4;

Bytes bytes_of(const std::string& text) { return std::as_bytes(std::span(text)); }

// Types narrower than a byte are packed in a file.
std::string packed(const Tensor& tensor) {
  const int bits = bits_of(tensor.dtype);
  std::string bytes(divide_up(tensor.count() * bits, 8), 0);
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const unsigned pair = (static_cast<unsigned>(tensor.data[i]) & ((1U << bits) - 1)) << (i * bits % 8);
    bytes[i * bits / 8] |= static_cast<char>(pair);
    if (pair >> 8 != 0) bytes[i * bits / 8 + 1] |= static_cast<char>(pair >> 8);
  }
  return bytes;
}

// What precedes the `size` bytes of a field.
std::string field_header(uint32_t number, uint64_t size) {
  using google::protobuf::io::CodedOutputStream;
  uint8_t bytes[16];
  uint8_t* end =
      CodedOutputStream::WriteVarint64ToArray(size, CodedOutputStream::WriteTagToArray(number << 3 | 2, bytes));
  return {bytes, end};
}

void set_shape(proto::TensorShapeProto& shape, const std::vector<Port::Axis>& axes) {
  if (shape.dim_size() != axes.size()) shape.clear_dim();
  for (int i = 0; i < axes.size(); ++i) {
    auto& dim = i < shape.dim_size() ? *shape.mutable_dim(i) : *shape.add_dim();
    dim.clear_value();
    if (axes[i].size) {
      dim.set_dim_value(*axes[i].size);
    } else if (!axes[i].name.empty()) {
      dim.set_dim_param(axes[i].name);
    }
  }
}

class Writer {
 public:
  // Weights go to `data`, a file called `location`, unless that is null.
  Writer(const Document& document, AtomicFile* data, std::string location)
      : document_(document), original_(document.original()), data_(data), location_(std::move(location)) {}

  void write(const Sink& sink) {
    proto::ModelProto header = original_.header;
    for (auto& function : *header.mutable_functions()) {
      for (auto& node : *function.mutable_node()) fetch(node);
      for (auto& each : *function.mutable_attribute_proto()) fetch(each);
    }
    for_each_node(document_.graph(), [&](const Node& node, const ir::OriginPtr&) {
      const auto is_its_own = [&](const auto& set) { return set.domain() == node.domain; };
      if (node.domain.empty() || std::ranges::any_of(header.opset_import(), is_its_own)) return;
      proto::OperatorSetIdProto& added = *header.add_opset_import();
      added.set_domain(node.domain);
      added.set_version(1);
    });
    proto::GraphProto graph;
    put(document_.graph(), original_.graph.get(), graph);
    if (has_plain_initializers_ && header.ir_version() < kFirstVersionWithPlainInitializers) {
      header.set_ir_version(kFirstVersionWithPlainInitializers);
    }
    uint64_t size = graph.ByteSizeLong();
    for (const auto& [start, bytes] : weights_) size += start.size() + bytes.size();
    if (size + header.ByteSizeLong() > INT_MAX) {
      fail("the model is larger than protobuf's limit of 2 GiB; write it to a file, with external data");
    }
    sink(bytes_of(header.SerializeAsString() + field_header(proto::ModelProto::kGraphFieldNumber, size)));
    sink(bytes_of(graph.SerializeAsString()));
    for (const auto& [start, bytes] : weights_) {
      sink(bytes_of(start));
      sink(bytes);
    }
  }

 private:
  // Small integers stay in the model, where other programs' shape inference can read them.
  bool goes_outside(const proto::TensorProto& tensor, size_t size) const {
    if (data_ == nullptr || size == 0) return false;
    const bool was_outside = original_.model->parts().external.tensors.contains(tensor.name());
    return size >= kWeightBytes || (was_outside && tensor.dims_size() > 1);
  }

  void put_data(Bytes bytes, proto::TensorProto& out) {
    out.clear_external_data();
    out.clear_data_location();
    if (!goes_outside(out, bytes.size())) return out.set_raw_data(bytes.data(), bytes.size());
    const size_t offset = round_up(data_size_, bytes.size() >= 64 * kPageBytes ? kPageBytes : 1);
    data_->write(bytes_of(std::string(offset - data_size_, 0)));
    data_->write(bytes);
    data_size_ = offset + bytes.size();
    out.set_data_location(proto::TensorProto::EXTERNAL);
    const auto add_entry = [&](const char* key, const std::string& value) {
      proto::StringStringEntryProto& entry = *out.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    add_entry("location", location_);
    add_entry("offset", std::to_string(offset));
    add_entry("length", std::to_string(bytes.size()));
  }

  // These give a message that was copied from the original the data that the reader took out of it.
  void fetch(proto::TensorProto& tensor) {
    if (tensor.data_location() != proto::TensorProto::EXTERNAL) return;
    const onnx::ExternalData data = onnx::external_data_of(tensor);
    put_data(original_.model->weights().subspan(data.offset, data.length), tensor);
  }

  void fetch(proto::SparseTensorProto& sparse) {
    fetch(*sparse.mutable_values());
    fetch(*sparse.mutable_indices());
  }

  void fetch(proto::NodeProto& node) {
    for (auto& each : *node.mutable_attribute()) fetch(each);
  }

  void fetch(proto::AttributeProto& attribute) {
    if (attribute.has_t()) fetch(*attribute.mutable_t());
    if (attribute.has_sparse_tensor()) fetch(*attribute.mutable_sparse_tensor());
    if (!attribute.has_g()) return;
    for (auto& tensor : *attribute.mutable_g()->mutable_initializer()) fetch(tensor);
    for (auto& sparse : *attribute.mutable_g()->mutable_sparse_initializer()) fetch(sparse);
    for (auto& node : *attribute.mutable_g()->mutable_node()) fetch(node);
  }

  static void put_header(const Tensor& tensor, proto::TensorProto& out) {
    out.set_data_type(static_cast<int>(tensor.dtype));
    for (const int64_t size : tensor.shape) out.add_dims(size);
  }

  void put_elements(const Tensor& tensor, proto::TensorProto& out) {
    if (tensor.dtype == DType::String) {
      for (const StringElement each : std::span(tensor.as<StringElement>(), tensor.count())) {
        out.add_string_data(std::string(text_of(each)));
      }
    } else if (bits_of(tensor.dtype) < 8) {
      put_data(bytes_of(packed(tensor)), out);
    } else {
      put_data({tensor.data, static_cast<size_t>(tensor.bytes())}, out);
    }
  }

  void put_initializer(const std::string& name, const Tensor& value, bool is_main, proto::GraphProto& graph) {
    const auto found = original_.initializers.find(document_.first_name(name));
    const auto* old =
        found != original_.initializers.end() && found->second.data == value.data ? &found->second : nullptr;
    if (old != nullptr && old->sparse != nullptr) {
      proto::SparseTensorProto& sparse = *graph.add_sparse_initializer() = *old->sparse;
      sparse.mutable_values()->set_name(name);
      return fetch(sparse);
    }
    proto::TensorProto tensor;
    if (old != nullptr && old->dense != nullptr && old->dense->data_type() == static_cast<int>(value.dtype)) {
      tensor = *old->dense;
    }
    const bool is_whole = tensor.has_data_type() && tensor.data_location() != proto::TensorProto::EXTERNAL;
    if (!tensor.has_data_type()) put_header(value, tensor);
    tensor.set_name(name);
    const bool is_plain = value.dtype != DType::String && bits_of(value.dtype) >= 8;
    if (is_whole || !is_main || data_ != nullptr || !is_plain || value.bytes() < kWeightBytes) {
      if (!is_whole) put_elements(value, tensor);
      *graph.add_initializer() = std::move(tensor);
      return;
    }
    tensor.clear_external_data();
    tensor.clear_data_location();
    const std::string start =
        tensor.SerializeAsString() + field_header(proto::TensorProto::kRawDataFieldNumber, value.bytes());
    weights_.emplace_back(
        field_header(proto::GraphProto::kInitializerFieldNumber, start.size() + value.bytes()) + start,
        Bytes(value.data, value.bytes()));
  }

  const proto::ValueInfoProto* declaration_of(const std::string& name) const {
    const auto found = original_.declarations.find(document_.first_name(name));
    return found == original_.declarations.end() ? nullptr : found->second;
  }

  void put(const Port& port, proto::ValueInfoProto& out) const {
    if (const proto::ValueInfoProto* old = declaration_of(port.name)) out = *old;
    out.set_name(port.name);
    if (port.dtype == DType::Undefined || port.is_optional || port.key_dtype != DType::Undefined) return;
    proto::TypeProto* type = out.mutable_type();
    if (port.is_sequence) type = type->mutable_sequence_type()->mutable_elem_type();
    proto::TypeProto::Tensor& tensor = *type->mutable_tensor_type();
    tensor.set_elem_type(static_cast<int>(port.dtype));
    if (port.shape) {
      set_shape(*tensor.mutable_shape(), *port.shape);
    } else {
      tensor.clear_shape();
    }
  }

  void put_value_info(const std::string& name, proto::GraphProto& graph) const {
    const proto::ValueInfoProto* old = declaration_of(name);
    if (old == nullptr) return;
    if (const auto inferred = document_.inferred_types.find(name); inferred != document_.inferred_types.end()) {
      return put(inferred->second, *graph.add_value_info());
    }
    proto::ValueInfoProto& info = *graph.add_value_info() = *old;
    info.set_name(name);
    if (document_.declared_shapes_are_stale && info.type().has_tensor_type()) {
      info.mutable_type()->mutable_tensor_type()->clear_shape();
    }
  }

  void put(const Attribute& attribute, const proto::AttributeProto* old, proto::AttributeProto& out) {
    using Kind = Attribute::Kind;
    using Proto = proto::AttributeProto;
    if (old != nullptr && (attribute.kind == Kind::Other || attribute.kind == Kind::Type || old->has_sparse_tensor())) {
      return fetch(out = *old);
    }
    out.set_name(attribute.name);
    if (old != nullptr && old->has_doc_string()) out.set_doc_string(old->doc_string());
    switch (attribute.kind) {
      case Kind::Float: out.set_type(Proto::FLOAT), out.set_f(attribute.floats.at(0)); break;
      case Kind::Int: out.set_type(Proto::INT), out.set_i(attribute.ints.at(0)); break;
      case Kind::String: out.set_type(Proto::STRING), out.set_s(attribute.strings.at(0)); break;
      case Kind::Floats:
        out.set_type(Proto::FLOATS);
        for (const float each : attribute.floats) out.add_floats(each);
        break;
      case Kind::Ints:
        out.set_type(Proto::INTS);
        for (const int64_t each : attribute.ints) out.add_ints(each);
        break;
      case Kind::Strings:
        out.set_type(Proto::STRINGS);
        for (const std::string& each : attribute.strings) out.add_strings(each);
        break;
      case Kind::Tensor:
        out.set_type(Proto::TENSOR);
        if (old != nullptr && old->t().has_name()) out.mutable_t()->set_name(old->t().name());
        put_header(*attribute.tensor, *out.mutable_t());
        put_elements(*attribute.tensor, *out.mutable_t());
        break;
      case Kind::Graph:
        out.set_type(Proto::GRAPH);
        put(*attribute.graph, old ? &old->g() : nullptr, *out.mutable_g());
        break;
      case Kind::Type:
      case Kind::Other: break;
    }
  }

  void put(const Node& node, std::unordered_set<std::string>& taken, proto::NodeProto& out) {
    const proto::NodeProto* old = node.id < 0 ? nullptr : original_.nodes[node.id];
    // ONNX Runtime refuses two nodes of one name in a graph, as inlining can make.
    if (old != nullptr && !old->name().empty()) {
      std::string name = node.name;
      for (size_t suffix = taken.size(); !taken.insert(name).second; ++suffix) {
        name = fmt::format("{}_{}", node.name, suffix);
      }
      out.set_name(name);
    }
    if (old != nullptr && old->has_doc_string()) out.set_doc_string(old->doc_string());
    if (old != nullptr) *out.mutable_metadata_props() = old->metadata_props();
    out.set_op_type(node.op_type);
    if (!node.domain.empty()) out.set_domain(node.domain);
    if (!node.overload.empty()) out.set_overload(node.overload);
    for (const std::string& name : node.inputs) out.add_input(name);
    for (const std::string& name : node.outputs) out.add_output(name);
    for (const Attribute& each : node.attributes) put(each, attribute_of(old, each.name), *out.add_attribute());
  }

  void put(const Graph& graph, const proto::GraphProto* old, proto::GraphProto& out) {
    out.set_name(old != nullptr && !old->name().empty() ? old->name() : "graph");
    if (old != nullptr) {
      if (old->has_doc_string()) out.set_doc_string(old->doc_string());
      *out.mutable_metadata_props() = old->metadata_props();
      *out.mutable_quantization_annotation() = old->quantization_annotation();
    }
    for (const Port& port : graph.inputs) put(port, *out.add_input());
    for (const Port& port : graph.outputs) put(port, *out.add_output());
    has_plain_initializers_ |= std::ranges::count(graph.inputs, true, &Port::has_default) < graph.initializers.size();
    for (const auto& [name, value] : graph.initializers)
      put_initializer(name, value, &graph == &document_.graph(), out);
    std::unordered_set<std::string> node_names;
    for (const Node& node : graph.nodes) {
      put(node, node_names, *out.add_node());
      for (const std::string& name : node.outputs) {
        if (find_port(graph.outputs, name) == nullptr) put_value_info(name, out);
      }
    }
  }

  const Document& document_;
  const Document::Original& original_;
  AtomicFile* data_;
  std::string location_;
  size_t data_size_ = 0;
  bool has_plain_initializers_ = false;
  // The main graph's weights, which follow its message: how each one's field starts, and its elements.
  std::vector<std::pair<std::string, Bytes>> weights_;
};

bool needs_external_data(const Document& document, const Destination& destination) {
  // This leaves room for the nodes.
  constexpr int64_t kMostInOneFile = 1'900'000'000;
  int64_t bytes = 0;
  for_each_graph(document.graph(), [&](const Graph& graph) {
    for (const auto& initializer : graph.initializers) bytes += initializer.value.bytes();
  });
  return destination.external_data || bytes > kMostInOneFile ||
         !document.original().model->parts().external.files.empty();
}

std::filesystem::path data_path(const Destination& destination) { return destination.path.string() + ".data"; }

}  // namespace

void Document::refuse_to_overwrite(const Destination& destination) const {
  if (destination.overwrite) return;
  std::vector<std::filesystem::path> written = {destination.path};
  if (needs_external_data(*this, destination)) written.push_back(data_path(destination));
  std::set<std::filesystem::path> read = original_->model->parts().external.files;
  read.insert(label());
  for (const auto& output : written) {
    for (const auto& input : read) {
      std::error_code ignored;
      if (!std::filesystem::equivalent(input, output, ignored)) continue;
      fail("writing '{}' would overwrite the model that is read; choose another file, or give --overwrite",
           output.string());
    }
  }
}

void Document::save(const Destination& destination) const {
  refuse_to_overwrite(destination);
  AtomicFile file(destination.path);
  std::optional<AtomicFile> data;
  if (needs_external_data(*this, destination)) data.emplace(data_path(destination));
  Writer(*this, data ? &*data : nullptr, data_path(destination).filename().string()).write([&](Bytes bytes) {
    file.write(bytes);
  });
  if (data) data->commit();
  file.commit();
}

std::string Document::serialized() const {
  std::string bytes;
  Writer(*this, nullptr, "").write([&](Bytes part) {
    bytes.append(reinterpret_cast<const char*>(part.data()), part.size());
  });
  return bytes;
}

}  // namespace ranvier::tools
