#include "tools/model/facts.h"

#include <algorithm>

#include "onnx/lower.h"
#include "onnx/observer.h"
#include "onnx/registered.h"
#include "onnx/scope.h"
#include "onnx/table.h"
#include "reference/interpreter.h"

namespace ranvier::tools {
namespace {

bool is_unknown(const onnx::source::Model& model, const Node& node, const onnx::source::OperatorSets& sets) {
  if (model.function_called_by(node) != nullptr || onnx::registered_for(node, sets)) return false;
  try {
    onnx::operator_for(node, sets);
    return false;
  } catch (const Error&) {
    return true;
  }
}

void collect_values(const ir::Graph& graph, std::unordered_set<const ir::Value*>& values) {
  for (const auto& parameter : graph.parameters) values.insert(parameter.get());
  for (const auto& node : graph.nodes) {
    for (const auto& output : node->outputs) values.insert(output.get());
    for (const auto& region : node->regions) collect_values(*region, values);
  }
}

}  // namespace

class Facts::Recorder final : public onnx::Observer {
 public:
  Recorder(Facts& facts, const onnx::source::Model& model) : facts_(facts), model_(model) {
    for (const auto& [key, function] : model.functions) {
      for_each_node(function.body, [&, &sets = function.operator_sets](const Node& node, const ir::OriginPtr&) {
        if (is_unknown(model, node, sets)) facts.unknown_operators_.insert(node.op_type);
      });
    }
    functions_hold_unknowns_ = !facts.unknown_operators_.empty();
  }

  void defined(const std::string& name, const ir::Value* value) override { facts_.values_[name] = value; }

  void lower_node(onnx::Scope& scope, const Node& node, const std::function<void()>& lower) override {
    if (is_unknown(model_, node, model_.operator_sets)) return stand_in(scope, node);
    try {
      lower();
    } catch (const Error&) {
      forget_inside(node);
      bool is_excused = functions_hold_unknowns_ && model_.function_called_by(node) != nullptr;
      for_each_use(node, [&](const std::string& name) { is_excused |= stand_ins_.contains(facts_.value(name)); });
      if (!is_excused) throw;
      stand_in(scope, node);
    } catch (const onnx::Undecided&) {
      // Putting it off would put off all that follows from it, and hide the inside of any loop among that.
      forget_inside(node);
      stand_in(scope, node);
    }
  }

  // A loop's body is lowered until its types settle, and only the last time counts.
  void lower_subgraph(const Graph& graph, const std::function<void()>& lower) override {
    forget(graph);
    try {
      lower();
    } catch (...) {
      forget(graph);
      throw;
    }
  }

 private:
  void stand_in(onnx::Scope& scope, const Node& node) {
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      ir::Value* anything = scope.builder().parameter(ir::Type::boxed(), name);
      stand_ins_.insert(anything);
      scope.define(name, anything);
    }
  }

  void forget(const Graph& graph) {
    for_each_definition(graph, [&](const std::string& name) { facts_.values_.erase(name); });
    for (const Node& node : graph.nodes) forget_inside(node);
  }

  void forget_inside(const Node& node) {
    for (const Attribute& each : node.attributes) {
      if (each.graph) forget(*each.graph);
    }
  }

  Facts& facts_;
  const onnx::source::Model& model_;
  bool functions_hold_unknowns_ = false;
  std::unordered_set<const ir::Value*> stand_ins_;
};

Facts::Facts(const Document& document) : label_(document.label()) {
  const auto model = document.model();
  Recorder recorder(*this, document.source());
  onnx::ImportOptions options{.observer = &recorder};
  for (const Port& port : document.graph().inputs) options.overridden.insert(port.name);
  for_each_graph(document.graph(), [&](const Graph& graph) {
    for (const Node& node : graph.nodes) {
      if (is_unknown(document.source(), node, document.source().operator_sets)) unknown_operators_.insert(node.op_type);
    }
  });
  try {
    onnx::Faults faults;
    module_ = onnx::lower_model(model, options, faults);
    faults.report(label_);
  } catch (const onnx::ModelError& error) {
    for (const onnx::Fault& fault : error.faults()) {
      if (!fault.node || !unknown_operators_.contains(fault.node->op_type)) faults_.push_back(fault);
    }
  }

  // A lowering may give up on a region that it has made.
  std::unordered_set<const ir::Value*> alive;
  collect_values(*module_.graph, alive);
  std::erase_if(values_, [&](const auto& entry) { return !alive.contains(entry.second); });

  for (const Port& port : document.graph().inputs) {
    const ir::Value* found = tensor(port.name);
    if (found == nullptr || !port.shape) continue;
    for (int axis = 0; axis < found->rank(); ++axis) size_names_.emplace(found->dim(axis), (*port.shape)[axis].name);
  }
}

const Facts& Facts::of_valid_model() const {
  if (!faults_.empty()) throw onnx::ModelError(label_, faults_);
  return *this;
}

const ir::Value* Facts::value(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : found->second;
}

const ir::Value* Facts::tensor(const std::string& name) const {
  const ir::Value* found = value(name);
  return found != nullptr && found->type.is_tensor() ? found : nullptr;
}

std::optional<Tensor> Facts::contents(const ir::Value* value) const {
  if (value == nullptr || !value->is_constant || value->dtype() == DType::String) return std::nullopt;
  try {
    return reference::evaluate_constant(*value, *module_.strings).kept();
  } catch (const Error&) {
    return std::nullopt;  // it fails only if a run reaches it
  }
}

std::optional<Dim> Facts::element(const std::string& name) const {
  const ir::Value* found = tensor(name);
  const std::optional<Dims> elements = found ? known_elements(found) : std::nullopt;
  return elements && elements->size() == 1 ? std::optional(elements->front()) : std::nullopt;
}

std::optional<Port> Facts::port(const std::string& name) const {
  const ir::Value* found = value(name);
  if (found == nullptr || found->dtype() == DType::Undefined) return std::nullopt;
  Port port{.name = name, .dtype = found->dtype(), .is_sequence = found->type.is_list()};
  if (!found->type.is_tensor()) return port;
  port.shape.emplace();
  for (const Dim dim : found->shape()) {
    Port::Axis& axis = port.shape->emplace_back();
    if (dim.is_constant()) {
      axis.size = dim.constant();
    } else if (const auto named = size_names_.find(dim); named != size_names_.end()) {
      axis.name = named->second;
    }
  }
  return port;
}

void restate_types(Document& document, const Facts& facts) {
  const auto restate = [&](Port& port) {
    if (port.is_sequence || port.is_optional || port.key_dtype != DType::Undefined) return;
    const std::optional<Port> found = facts.tensor(port.name) ? facts.port(port.name) : std::nullopt;
    if (found) port.dtype = found->dtype;
    if (!document.declared_shapes_are_stale) return;
    if (found && (!port.shape || port.shape->size() != found->shape->size())) port.shape = found->shape;
    if (!port.shape) return;
    for (size_t i = 0; i < port.shape->size(); ++i) {
      Port::Axis& axis = (*port.shape)[i];
      const Port::Axis inferred = found ? (*found->shape)[i] : Port::Axis();
      if (inferred.size || !inferred.name.empty() || axis.size) axis = inferred;
    }
  };
  for_each_graph(document.graph(), [&](Graph& graph) {
    for (Port& port : graph.inputs) {
      if (&graph != &document.graph()) restate(port);
    }
    for (Port& port : graph.outputs) restate(port);
    for (const Node& node : graph.nodes) {
      for (const std::string& name : node.outputs) {
        if (const auto found = facts.tensor(name) ? facts.port(name) : std::nullopt) {
          document.inferred_types[name] = *found;
        }
      }
    }
  });
}

}  // namespace ranvier::tools
