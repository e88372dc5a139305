#include "onnx/registered.h"

#include "onnx/faults.h"
#include "onnx/scope.h"
#include "onnx/table.h"

namespace ranvier::onnx {
namespace {

template <class T>
Tensor tensor_of(const std::vector<T>& values, bool is_list) {
  return Tensor::of(is_list ? Extents{std::ssize(values)} : Extents{}, values);
}

// Its strings are the model's.
Tensor value_of(const source::Attribute& attribute) {
  using Kind = source::Attribute::Kind;
  switch (attribute.kind) {
    case Kind::Int:
    case Kind::Ints: return tensor_of(attribute.ints, attribute.kind == Kind::Ints);
    case Kind::Float:
    case Kind::Floats: return tensor_of(attribute.floats, attribute.kind == Kind::Floats);
    case Kind::String:
    case Kind::Strings: {
      Tensor texts = Tensor::allocate(
          DType::String, attribute.kind == Kind::Strings ? Extents{std::ssize(attribute.strings)} : Extents{});
      for (int64_t i = 0; i < texts.count(); ++i) texts.as<StringElement>()[i] = &attribute.strings[i];
      return texts;
    }
    case Kind::Tensor:
      if (attribute.tensor->dtype == DType::Undefined) pass_over();
      return *attribute.tensor;
    default: fail("its attribute '{}' must be numbers, strings or a tensor, for a custom operator", attribute.name);
  }
}

class Collector {
 public:
  explicit Collector(const source::Model& model) : model_(model) {}

  void visit(const source::Graph& graph, const source::OperatorSets& sets) {
    for (const source::Node& node : graph.nodes) {
      if (const source::Function* function = function_for(model_, node, sets)) {
        if (seen_.insert(function).second) visit(function->body, function->operator_sets);
      } else if (const auto definition = registered_for(node, sets)) {
        if (seen_.insert(definition.get()).second) found.push_back(definition->identity);
      }
      for (const source::Attribute& attribute : node.attributes) {
        if (attribute.graph) visit(*attribute.graph, sets);
      }
    }
  }

  std::vector<plugins::Identity> found;

 private:
  const source::Model& model_;
  std::set<const void*> seen_;
};

}  // namespace

void register_operators(std::vector<plugins::Definition> definitions) {
  for (const plugins::Definition& definition : definitions) {
    if (is_built_in(definition.identity.domain, definition.identity.name)) {
      fail("Ranvier has the operator {} itself; give yours another name or domain", definition.identity.name);
    }
  }
  for (plugins::Definition& definition : definitions) plugins::define(std::move(definition));
}

std::shared_ptr<const plugins::Definition> registered_for(const source::Node& node, const source::OperatorSets& sets) {
  if (is_built_in(node.domain, node.op_type)) return nullptr;
  // Models that were edited for TensorRT's plugins seldom import the domain.
  const auto imported = sets.find(node.domain);
  auto definition = plugins::find(node.domain, node.op_type, imported == sets.end() ? 1 : imported->second);
  return definition && definition->instantiate ? definition : nullptr;
}

ir::Values lower_registered(const Scope& scope, const source::Node& node, const plugins::Definition& definition) {
  const Node view(scope, node, definition.identity.version);
  plugins::Usage usage{.output_count = node.outputs.size()};
  ir::Values inputs;
  for (size_t i = 0; i < view.input_count(); ++i) {
    usage.has_input.push_back(view.has(i));
    if (view.has(i)) inputs.push_back(view.input(i).value());
  }
  for (const source::Attribute& attribute : node.attributes) {
    if (const auto* given = scope.resolve(attribute)) usage.attributes.push_back({attribute.name, value_of(*given)});
  }
  return scope.builder().add_multiple(ir::Call{definition.instantiate(usage)}, inputs);
}

std::vector<plugins::Identity> registered_operators_in(const Model& model) {
  const source::Model& source = model.parts().source;
  Collector collector(source);
  collector.visit(source.graph, source.operator_sets);
  return std::move(collector.found);
}

}  // namespace ranvier::onnx
