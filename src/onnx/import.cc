#include "onnx/import.h"

#include "onnx/lower.h"
#include "onnx/scope.h"
#include "onnx/survey.h"

namespace ranvier::onnx {
namespace {

// Each size that is not fixed is a symbol of its own: real files give one name to sizes that differ.
Shape shape_of(const Port& port, const std::vector<Port::Axis>& axes, SymbolTable& symbols) {
  if (axes.size() > kMaxRank) fail("its rank is {}, but at most {} is supported", axes.size(), kMaxRank);
  Shape shape;
  for (const Port::Axis& axis : axes) {
    if (axis.size) {
      shape.emplace_back(*axis.size);
    } else if (port.is_sequence) {
      shape.push_back(Dim::unknown());
    } else {
      shape.push_back(symbols.symbol(axis.name.empty() ? fmt::format("{}_{}", port.name, shape.size()) : axis.name));
    }
  }
  return shape;
}

ir::Value* parameter_for(const Port& port, const ImportOptions& options, Scope& scope) {
  const bool is_map = port.key_dtype != DType::Undefined;
  if (port.dtype == DType::Undefined || (is_map && port.is_sequence)) {
    fail("it must be declared as a tensor, a sequence of tensors, a map, or an optional one of these");
  }
  if (is_map) return scope.boxed_list_parameter(port.dtype, port.name);
  Builder& builder = scope.builder();
  if (port.is_optional) return builder.parameter(ir::Type::boxed(port.dtype), port.name);
  std::optional<Shape> shape;
  if (const auto fixed = options.fixed_shapes.find(port.name); fixed != options.fixed_shapes.end()) {
    shape = to_dims(fixed->second);
  } else if (port.shape) {
    shape = shape_of(port, *port.shape, *builder.module().symbols);
  }
  if (port.is_sequence) return builder.parameter(ir::Type::list(port.dtype, shape), port.name);
  return builder.parameter(shape ? ir::Type::tensor(port.dtype, *shape) : ir::Type::boxed(port.dtype), port.name);
}

}  // namespace

ir::Module lower_model(const std::shared_ptr<const Model>& model, const ImportOptions& options, Faults& faults) {
  const source::Model& source = model->parts().source;
  ir::Module module;
  if (!survey(source, faults)) return module;

  Builder builder(module);
  Scope scope(builder, {.model = model, .operator_sets = &source.operator_sets, .observer = options.observer});
  for (const Port& port : source.graph.inputs) {
    if (port.has_default && !options.overridden.contains(port.name)) continue;
    try {
      scope.define(port.name, parameter_for(port, options, scope));
    } catch (const Error& error) {
      faults.add(fmt::format("input '{}'", port.name), error);
      scope.spoil(port.name);
    }
  }

  try {
    const ir::Values results = scope.lower(source.graph);
    if (options.observer == nullptr) builder.finish(results);
  } catch (const Error& error) {
    faults.add(std::string("its graph"), error);
  }
  return module;
}

ir::Module import_model(const std::shared_ptr<const Model>& model, const ImportOptions& options) {
  Faults faults;
  ir::Module module = lower_model(model, options, faults);
  faults.report(model->label());
  return module;
}

}  // namespace ranvier::onnx
