#include "onnx/deferred.h"

#include "ir/opaque.h"

namespace ranvier::onnx {
namespace {

// A value that the region reads from outside, with what is known of it on every run. Nothing here may refer to the
// symbols or values of the outer module, which passes rebuild.
struct Capture {
  const std::string* name;
  bool is_input = false;
  std::optional<Tensor> constant;
  ir::Type type;
  Dims elements;  // of a small int64 tensor of which some are constant
};

Dims constants_only(Dims dims) {
  for (Dim& dim : dims) {
    if (!dim.is_constant()) dim = Dim::unknown();
  }
  return dims;
}

Capture capture(Builder& builder, const std::string& name, const ir::Value* value) {
  Capture capture{&name};
  if (value == nullptr) return capture;
  if (value->type.is_tensor()) capture.constant = builder.contents(value);
  capture.is_input = !capture.constant;
  capture.type = value->type;
  capture.type.shape = constants_only(value->shape());
  if (capture.is_input && value->dtype() == DType::Int64) {
    const Dims elements = known_elements(value).value_or(Dims{});
    const auto is_constant = [](Dim dim) { return dim.is_constant(); };
    if (std::any_of(elements.begin(), elements.end(), is_constant)) capture.elements = constants_only(elements);
  }
  return capture;
}

ir::Value* with_constant_elements(Builder& builder, ir::Value* parameter, const Dims& elements) {
  ir::Value* flat = builder.reshape(parameter, {std::ssize(elements)});
  ir::Values parts;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    parts.push_back(elements[i].is_constant() ? builder.sizes({elements[i]}) : builder.slice(flat, 0, i, 1));
  }
  return builder.reshape(builder.concat(parts, 0), parameter->shape());
}

ir::Value* parameter_for(Scope& scope, const Capture& capture, const Datum& datum) {
  Builder& builder = scope.builder();
  ir::Type type = capture.type;
  if (type.kind == ir::Type::Kind::Boxed) {
    if (datum.is_list()) return scope.boxed_list_parameter(type.dtype, *capture.name);
    type = ir::Type::tensor(datum.tensor().dtype, Shape(datum.tensor().rank(), Dim::unknown()));
  }
  ir::Value* parameter = builder.parameter(std::move(type), *capture.name);
  return capture.elements.empty() ? parameter : with_constant_elements(builder, parameter, capture.elements);
}

// Its inputs are the values that it has questions about, then its captures.
class Region final : public ir::DeferredRegion {
 public:
  Region(const Scope& scope, const Postponed& postponed, std::vector<Capture> captures)
      : setting_(scope.setting()),
        answers_(scope.answers()),
        strings_(scope.builder().module().strings),
        nodes_(postponed.nodes),
        outputs_(postponed.outputs),
        captures_(std::move(captures)) {
    for (const Undecided& undecided : postponed.questions) questions_.push_back(undecided.question);
  }

  std::string name() const override { return nodes_[0]->name; }
  std::vector<DType> result_dtypes() const override { return std::vector<DType>(outputs_.size(), DType::Undefined); }
  bool depends_on_contents(size_t input) const override { return input < questions_.size(); }

  ir::Module lower(std::span<const Datum> inputs) const override {
    ir::Module module;
    Builder builder(module);
    auto input = inputs.begin();
    Answers answers = answers_;
    for (const Question& question : questions_) {
      const Tensor& answer = input++->tensor();
      answers[question].assign(answer.as<int64_t>(), answer.as<int64_t>() + answer.count());
      builder.parameter(ir::Type::tensor(DType::Int64, Shape(answer.rank(), Dim::unknown())), question.second);
    }
    Scope scope(builder, setting_, std::move(answers));
    for (const Capture& capture : captures_) {
      ir::Value* value = nullptr;
      if (capture.constant) value = constant_in(builder, *capture.constant);
      if (capture.is_input) value = parameter_for(scope, capture, *input++);
      scope.define(*capture.name, value);
    }
    builder.finish(scope.lower(nodes_, outputs_));
    return module;
  }

 private:
  Setting setting_;
  Answers answers_;
  std::shared_ptr<const StringPool> strings_;  // of captured constants
  std::vector<const source::Node*> nodes_;
  std::vector<const std::string*> outputs_;
  std::vector<Question> questions_;
  std::vector<Capture> captures_;
};

}  // namespace

ir::Values defer(const Scope& scope, const Postponed& postponed) {
  ir::Values inputs;
  for (const Undecided& undecided : postponed.questions) inputs.push_back(undecided.value);
  std::vector<Capture> captures;
  std::unordered_set<std::string_view> seen{""};
  for (const source::Node* node : postponed.nodes) {
    for (const source::Names* names : {&node->inputs, &node->captures}) {
      for (const std::string& name : *names) {
        if (!seen.insert(name).second) continue;
        ir::Value* value = scope.find(name);
        if (captures.emplace_back(capture(scope.builder(), name, value)).is_input) inputs.push_back(value);
      }
    }
    seen.insert(node->outputs.begin(), node->outputs.end());
  }
  return scope.builder().add_multiple(ir::Deferred{std::make_shared<Region>(scope, postponed, std::move(captures))},
                                      inputs);
}

}  // namespace ranvier::onnx
