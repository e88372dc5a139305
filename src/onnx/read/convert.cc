#include "onnx/read/convert.h"

#include <ranvier_onnx.pb.h>

#include <unordered_set>

#include "onnx/read/tensors.h"
#include "onnx/read/wire.h"

namespace ranvier::onnx {
namespace {

using Kind = source::Attribute::Kind;

std::string domain_of(const std::string& name) { return name == "ai.onnx" ? "" : name; }

source::OperatorSets operator_sets_of(const google::protobuf::RepeatedPtrField<proto::OperatorSetIdProto>& imports) {
  source::OperatorSets sets;
  for (const auto& set : imports) sets[domain_of(set.domain())] = set.version();
  return sets;
}

DType dtype_numbered(int number) {
  return number > 0 && number < kDTypeCount ? static_cast<DType>(number) : DType::Undefined;
}

Kind kind_of(const proto::AttributeProto& attribute) {
  switch (attribute.type()) {
    case proto::AttributeProto::FLOAT: return Kind::Float;
    case proto::AttributeProto::INT: return Kind::Int;
    case proto::AttributeProto::STRING: return Kind::String;
    case proto::AttributeProto::TENSOR:
    case proto::AttributeProto::SPARSE_TENSOR: return Kind::Tensor;
    case proto::AttributeProto::GRAPH: return Kind::Graph;
    case proto::AttributeProto::TYPE_PROTO: return Kind::Type;
    case proto::AttributeProto::FLOATS: return Kind::Floats;
    case proto::AttributeProto::INTS: return Kind::Ints;
    case proto::AttributeProto::STRINGS: return Kind::Strings;
    default: return Kind::Other;
  }
}

// Its external data could not be read, which has been reported.
bool is_lost(const proto::TensorProto& tensor) {
  return tensor.data_location() == proto::TensorProto::EXTERNAL && tensor.external_data().empty();
}
bool is_lost(const proto::SparseTensorProto& sparse) { return is_lost(sparse.values()) || is_lost(sparse.indices()); }

class Converter {
 public:
  Converter(const SharedBytes& store, StringPool& strings, Faults& faults)
      : store_(store), strings_(strings), faults_(faults) {}

  source::Graph convert(const proto::GraphProto& graph) {
    source::Graph out;
    for (const auto& tensor : graph.initializer()) {
      out.initializers.push_back({tensor.name(), tensor_of(tensor, "initializer", tensor.name())});
    }
    for (const auto& sparse : graph.sparse_initializer()) {
      out.initializers.push_back({sparse.values().name(), tensor_of(sparse, "initializer", sparse.values().name())});
    }
    std::unordered_set<std::string_view> initialized;
    for (const auto& initializer : out.initializers) initialized.insert(initializer.name);
    for (const auto& input : graph.input()) {
      out.inputs.emplace_back(port_of(input)).has_default = initialized.contains(input.name());
    }
    for (const auto& output : graph.output()) out.outputs.push_back(port_of(output));
    for (const auto& node : graph.node()) out.nodes.push_back(convert(node));
    return out;
  }

  source::Function convert(const proto::FunctionProto& function) {
    source::Function out{.operator_sets = operator_sets_of(function.opset_import())};
    for (const std::string& name : function.input()) out.body.inputs.push_back({name});
    for (const std::string& name : function.output()) out.body.outputs.push_back({name});
    for (const auto& node : function.node()) out.body.nodes.push_back(convert(node));
    for (const auto& attribute : function.attribute_proto())
      out.defaults.push_back(convert(attribute, function.name()));
    return out;
  }

 private:
  template <class Proto>
  Tensor tensor_of(const Proto& tensor, const char* role, const std::string& name) {
    if (is_lost(tensor) && !faults_.empty()) return {};
    try {
      return decode(tensor, store_, strings_);
    } catch (const Error& error) {
      faults_.add(fmt::format("{} '{}'", role, name), error);
      return {};
    }
  }

  source::Node convert(const proto::NodeProto& node) {
    source::Node out{node.name(), domain_of(node.domain()), node.op_type(), node.overload()};
    out.inputs.assign(node.input().begin(), node.input().end());
    out.outputs.assign(node.output().begin(), node.output().end());
    for (const std::string& output : out.outputs) {
      if (out.name.empty()) out.name = output;
    }
    for (const auto& attribute : node.attribute()) out.attributes.push_back(convert(attribute, out.name));
    return out;
  }

  source::Attribute convert(const proto::AttributeProto& attribute, const std::string& owner) {
    source::Attribute out{attribute.name(), kind_of(attribute), attribute.ref_attr_name()};
    if (!out.reference.empty()) return out;
    switch (out.kind) {
      case Kind::Float: out.floats = {attribute.f()}; break;
      case Kind::Int: out.ints = {attribute.i()}; break;
      case Kind::String: out.strings = {attribute.s()}; break;
      case Kind::Floats: out.floats.assign(attribute.floats().begin(), attribute.floats().end()); break;
      case Kind::Ints: out.ints.assign(attribute.ints().begin(), attribute.ints().end()); break;
      case Kind::Strings: out.strings.assign(attribute.strings().begin(), attribute.strings().end()); break;
      case Kind::Graph:
        if (depth_++ == kMaxSubgraphDepth)
          faults_.add({fmt::format("its subgraphs nest more than {} deep", kMaxSubgraphDepth)});
        out.graph = std::make_shared<source::Graph>(convert(attribute.g()));
        --depth_;
        break;
      case Kind::Tensor:
        out.tensor = std::make_shared<const Tensor>(attribute.has_sparse_tensor()
                                                        ? tensor_of(attribute.sparse_tensor(), "the tensor in", owner)
                                                        : tensor_of(attribute.t(), "the tensor in", owner));
        break;
      case Kind::Type:
      case Kind::Other: break;
    }
    return out;
  }

  const SharedBytes& store_;
  StringPool& strings_;
  Faults& faults_;
  int depth_ = 0;
};

}  // namespace

Port port_of(const proto::ValueInfoProto& info) {
  Port port{info.name()};
  const proto::TypeProto* type = &info.type();
  port.is_optional = type->has_optional_type();
  if (port.is_optional) type = &type->optional_type().elem_type();
  port.is_sequence = type->has_sequence_type();
  if (port.is_sequence) type = &type->sequence_type().elem_type();
  if (type->has_map_type()) {
    port.key_dtype = dtype_numbered(type->map_type().key_type());
    if (port.key_dtype != DType::Undefined) type = &type->map_type().value_type();
  }

  const auto& tensor = type->tensor_type();
  port.dtype = dtype_numbered(tensor.elem_type());
  if (!tensor.has_shape() || port.key_dtype != DType::Undefined) return port;
  port.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    // Some exporters write -1 for a size that is not known.
    const bool is_fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    port.shape->push_back({is_fixed ? std::optional(dim.dim_value()) : std::nullopt, dim.dim_param()});
  }
  return port;
}

void convert(const proto::ModelProto& model, const SharedBytes& store, source::Model& out, Faults& faults) {
  Converter converter(store, out.strings, faults);
  out.operator_sets = operator_sets_of(model.opset_import());
  out.graph = converter.convert(model.graph());
  for (const auto& function : model.functions()) {
    source::Function converted = converter.convert(function);
    converted.operator_sets.insert(out.operator_sets.begin(), out.operator_sets.end());
    const std::array key{domain_of(function.domain()), function.name(), function.overload()};
    if (!out.functions.emplace(key, std::move(converted)).second) {
      faults.add({fmt::format("the function '{}' is defined twice", function.name()), "rename or remove one"});
    }
  }
}

}  // namespace ranvier::onnx
