#include "onnx/scope.h"

#include "onnx/deferred.h"
#include "onnx/faults.h"
#include "onnx/node.h"
#include "onnx/observer.h"
#include "onnx/registered.h"
#include "onnx/table.h"

namespace ranvier::onnx {
namespace {

using NameSet = std::unordered_set<std::string_view>;

bool reads_any(const source::Node& node, const NameSet& names) {
  const auto is_among = [&](const std::string& name) { return !name.empty() && names.contains(name); };
  return !names.empty() && (std::any_of(node.inputs.begin(), node.inputs.end(), is_among) ||
                            std::any_of(node.captures.begin(), node.captures.end(), is_among));
}

bool passes_survey(const source::Node& node, const source::OperatorSets& sets) {
  try {
    check_operator(node, sets);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Puts the builder's origin back, however the lowering of a graph ends.
class OriginKeeper {
 public:
  explicit OriginKeeper(Builder& builder) : builder_(builder), origin_(builder.origin()) {}
  OriginKeeper(const OriginKeeper&) = delete;
  OriginKeeper& operator=(const OriginKeeper&) = delete;
  ~OriginKeeper() { builder_.set_origin(origin_); }

 private:
  Builder& builder_;
  ir::OriginPtr origin_;
};

}  // namespace

ir::Value* constant_in(Builder& builder, const Tensor& tensor) {
  if (tensor.dtype != DType::String) return builder.constant(tensor);
  const Tensor copy = tensor.clone();
  for (StringElement& element : std::span(copy.as<StringElement>(), copy.count())) {
    element = builder.module().strings->intern(text_of(element));
  }
  return builder.constant(copy);
}

Scope::Scope(Builder& builder, Setting setting, Answers answers)
    : builder_(builder), setting_(std::move(setting)), answers_(std::move(answers)) {}

void Scope::define(const std::string& name, ir::Value* value) {
  values_[name] = value;
  if (setting_.observer != nullptr) setting_.observer->defined(name, value);
  if (value != nullptr && value->name.empty()) value->name = name;
}

ir::Value* Scope::find(const std::string& name) const {
  if (name.empty()) return nullptr;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (scope->spoilt_.contains(name)) pass_over();
    if (const auto found = scope->values_.find(name); found != scope->values_.end()) return found->second;
  }
  fail("nothing defines '{}'", name);
}

ir::Value* Scope::boxed_list_parameter(DType dtype, const std::string& name) {
  ir::Value* value = builder_.parameter(ir::Type::boxed(dtype), name);
  boxed_lists_.insert(value);
  return value;
}

const Ints* Scope::answer_to(const Question& question) const {
  const auto found = answers_.find(question);
  return found == answers_.end() ? nullptr : &found->second;
}

const source::Attribute* Scope::resolve(const source::Attribute& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  const auto found = setting_.attributes.find(attribute.reference);
  return found == setting_.attributes.end() ? nullptr : found->second;
}

ir::Values Scope::lower(const source::Graph& graph) {
  for (const source::Initializer& initializer : graph.initializers) {
    if (values_.contains(initializer.name)) continue;
    if (initializer.value.dtype == DType::Undefined) {
      spoil(initializer.name);
    } else {
      define(initializer.name, constant_in(builder_, initializer.value));
    }
  }
  std::vector<const source::Node*> nodes;
  nodes.reserve(graph.nodes.size());
  for (const source::Node& node : graph.nodes) nodes.push_back(&node);
  std::vector<const std::string*> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Port& output : graph.outputs) outputs.push_back(&output.name);
  if (!graph.lacks_an_output) return lower(nodes, outputs);
  lower(nodes, {});
  pass_over();
}

ir::Values Scope::lower(std::span<const source::Node* const> nodes, std::span<const std::string* const> outputs) {
  const OriginKeeper keeper(builder_);
  Faults faults;
  Postponed postponed;
  NameSet waiting;
  for (const source::Node* node : nodes) {
    const auto postpone = [&] {
      postponed.nodes.push_back(node);
      waiting.insert(node->outputs.begin(), node->outputs.end());
    };
    if (reads_any(*node, waiting)) {
      postpone();
    } else {
      const ir::OriginPtr origin = origin_of(*node, setting_.parent);
      try {
        builder_.set_origin(origin);
        const auto lower_it = [&] { lower_node(*node); };
        setting_.observer ? setting_.observer->lower_node(*this, *node, lower_it) : lower_it();
      } catch (const Undecided& undecided) {
        if (undecided.value != nullptr) postponed.questions.push_back(undecided);
        postpone();
      } catch (const Error& error) {
        faults.add(origin, error);
        spoilt_.insert(node->outputs.begin(), node->outputs.end());
      }
    }
  }
  faults.raise();

  for (const std::string* name : outputs) {
    if (waiting.erase(*name) > 0) postponed.outputs.push_back(name);
  }
  if (!postponed.outputs.empty()) {
    builder_.set_origin(origin_of(*postponed.nodes[0], setting_.parent));
    const ir::Values results = defer(*this, postponed);
    for (size_t i = 0; i < results.size(); ++i) define(*postponed.outputs[i], results[i]);
  }
  ir::Values results;
  for (const std::string* name : outputs) results.push_back(find(*name));
  return results;
}

void Scope::lower_node(const source::Node& node) {
  if (node.is_miswired) pass_over();
  ir::Values results;
  if (const source::Function* function = function_for(setting_.model->parts().source, node, *setting_.operator_sets)) {
    results = call(*function, node);
  } else if (const auto definition = registered_for(node, *setting_.operator_sets)) {
    results = lower_registered(*this, node, *definition);
  } else {
    if (!passes_survey(node, *setting_.operator_sets)) pass_over();
    const Node view(*this, node, version_for(node, *setting_.operator_sets));
    results = values_of(operator_for(node, *setting_.operator_sets).lower(view));
    view.refuse_surplus_inputs();
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= results.size() || results[i] == nullptr) fail("it gives no output {}, '{}'", i, node.outputs[i]);
    define(node.outputs[i], results[i]);
  }
}

ir::Values Scope::run_subgraph(const source::Graph& graph, const ir::Values& arguments) const {
  Scope inner(builder_, setting_);
  inner.setting_.parent = builder_.origin();
  inner.outer_ = this;
  inner.root_ = root_;
  // Old files list a subgraph's initializers among its inputs.
  std::vector<const Port*> inputs;
  for (const Port& input : graph.inputs) {
    if (!input.has_default || graph.inputs.size() == arguments.size()) inputs.push_back(&input);
  }
  if (inputs.size() != arguments.size()) {
    fail("its subgraph has {} inputs, but it must have {}", inputs.size(), arguments.size());
  }
  ir::Values results;
  const auto lower_it = [&] {
    for (size_t i = 0; i < inputs.size(); ++i) inner.define(inputs[i]->name, arguments[i]);
    results = inner.lower(graph);
  };
  setting_.observer ? setting_.observer->lower_subgraph(graph, lower_it) : lower_it();
  if (std::count(results.begin(), results.end(), nullptr) > 0) fail("its subgraph gives an input that was left out");
  return results;
}

ir::Values Scope::call(const source::Function& function, const source::Node& node) const {
  Setting setting{setting_.model, &function.operator_sets, {}, builder_.origin()};
  for (const source::Attribute& attribute : function.defaults) setting.attributes[attribute.name] = resolve(attribute);
  for (const source::Attribute& attribute : node.attributes) {
    if (const source::Attribute* given = resolve(attribute)) setting.attributes[attribute.name] = given;
  }
  const std::vector<Port>& inputs = function.body.inputs;
  if (node.inputs.size() > inputs.size()) {
    fail("it has {} inputs, but its function takes {}", node.inputs.size(), inputs.size());
  }
  Scope inner(builder_, std::move(setting));
  inner.root_ = root_;
  for (size_t i = 0; i < inputs.size(); ++i) {
    inner.define(inputs[i].name, i < node.inputs.size() ? find(node.inputs[i]) : nullptr);
  }
  return inner.lower(function.body);
}

}  // namespace ranvier::onnx
