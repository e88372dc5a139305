#include "tools/model/original.h"

#include <google/protobuf/io/coded_stream.h>

#include "onnx/read/convert.h"
#include "onnx/read/wire.h"

namespace ranvier::tools {
namespace {

template <class Names>
std::string first_of(const Names& names) {
  const auto found = std::find_if(names.begin(), names.end(), [](const std::string& name) { return !name.empty(); });
  return found == names.end() ? "" : *found;
}

void index_graph(const Document& document, Graph& graph, const proto::GraphProto& file, Document::Original& original) {
  std::unordered_map<std::string, const proto::ValueInfoProto*> declarations;
  for (const auto* list : {&file.input(), &file.output(), &file.value_info()}) {
    for (const auto& each : *list) declarations.emplace(each.name(), &each);
  }
  const auto declare = [&](const std::string& name) {
    const auto found = declarations.find(document.original_name(name));
    if (found != declarations.end()) original.declarations.emplace(name, found->second);
  };
  for_each_definition(graph, declare);
  for (const Port& port : graph.outputs) declare(port.name);

  std::unordered_map<std::string, Document::Original::Initializer> initializers;
  for (const auto& each : file.initializer()) initializers[each.name()].dense = &each;
  for (const auto& each : file.sparse_initializer()) initializers[each.values().name()].sparse = &each;
  for (const auto& [name, value] : graph.initializers) {
    (original.initializers[name] = initializers[document.original_name(name)]).data = value.data;
  }

  std::unordered_map<std::string, const proto::NodeProto*> makers;
  for (const auto& each : file.node()) makers.emplace(first_of(each.output()), &each);
  for (Node& node : graph.nodes) {
    const proto::NodeProto* maker = makers.at(document.original_name(first_of(node.outputs)));
    node.id = static_cast<int>(original.nodes.size());
    original.nodes.push_back(maker);
    for (const Attribute& each : node.attributes) {
      const proto::AttributeProto* held = each.graph ? attribute_of(maker, each.name) : nullptr;
      if (held != nullptr) index_graph(document, *each.graph, held->g(), original);
    }
  }
}

}  // namespace

const proto::AttributeProto* attribute_of(const proto::NodeProto* node, const std::string& name) {
  if (node == nullptr) return nullptr;
  for (const auto& each : node->attribute()) {
    if (each.name() == name) return &each;
  }
  return nullptr;
}

void Document::index_original(std::shared_ptr<const onnx::Model> model) {
  auto original = std::make_shared<Original>();
  const std::string& bytes = model->parts().graph;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(onnx::kMaxMessageDepth);
  if (!original->header.ParseFromCodedStream(&stream)) fail("{}: its graph cannot be read again", label());
  original->graph.reset(original->header.release_graph());
  original->model = std::move(model);
  index_graph(*this, graph(), *original->graph, *original);
  original_ = std::move(original);
}

int64_t Document::ir_version() const { return original_->header.ir_version(); }

std::optional<Port> Document::declared_port(const std::string& name) const {
  const auto found = original_->declarations.find(first_name(name));
  if (found == original_->declarations.end()) return std::nullopt;
  Port port = onnx::port_of(*found->second);
  port.name = name;
  return port;
}

}  // namespace ranvier::tools
