#pragma once

#include <span>
#include <unordered_map>
#include <unordered_set>

#include "builder/builder.h"
#include "onnx/source.h"

namespace ranvier::onnx {

// What a node asked about the contents of a value.
using Question = std::pair<const source::Node*, std::string>;
using Answers = std::map<Question, Ints>;

// Thrown by a lowering that needs what only a run can tell: the contents of `value`, or where that is null, the rank of
// a boxed input.
struct Undecided {
  Question question;
  ir::Value* value = nullptr;
};

// Where some nodes stand in their model: all that lowering them needs, apart from values.
struct Setting {
  using Attributes = std::map<std::string, const source::Attribute*>;

  std::shared_ptr<const Model> model;
  const source::OperatorSets* operator_sets = nullptr;
  Attributes attributes;  // of the function call that they are part of
  ir::OriginPtr parent;
  Observer* observer = nullptr;
};

// The named values of one graph, while it is lowered.
class Scope {
 public:
  Scope(Builder& builder, Setting setting, Answers answers = {});

  Builder& builder() const { return builder_; }
  const Setting& setting() const { return setting_; }
  const Answers& answers() const { return answers_; }

  // `name` must be a string of the model's. A null value is an input that a function's caller left out.
  void define(const std::string& name, ir::Value* value);
  ir::Value* find(const std::string& name) const;
  // Notes that a fault left this name without a value. What depends on it is passed over.
  void spoil(const std::string& name) { spoilt_.insert(name); }

  // Makes a parameter for a list that has no list type, as a map has none.
  ir::Value* boxed_list_parameter(DType dtype, const std::string& name);
  bool is_boxed_list(const ir::Value* value) const { return root_->boxed_lists_.contains(value); }

  const Ints* answer_to(const Question& question) const;
  // Null where it refers to an attribute that the function's caller left out.
  const source::Attribute* resolve(const source::Attribute& attribute) const;

  // These give the values of the outputs, and throw what Faults::raise does. The inputs must have been defined.
  ir::Values lower(const source::Graph& graph);
  ir::Values lower(std::span<const source::Node* const> nodes, std::span<const std::string* const> outputs);

  // Lowers a subgraph of the node that is being lowered.
  ir::Values run_subgraph(const source::Graph& graph, const ir::Values& arguments) const;

 private:
  void lower_node(const source::Node& node);
  ir::Values call(const source::Function& function, const source::Node& node) const;

  Builder& builder_;
  Setting setting_;
  Answers answers_;
  const Scope* outer_ = nullptr;  // whose names this one sees
  const Scope* root_ = this;
  std::unordered_map<std::string_view, ir::Value*> values_;
  std::unordered_set<std::string_view> spoilt_;
  std::unordered_set<const ir::Value*> boxed_lists_;
};

// A constant that does not depend on the pool that the strings of `tensor` lie in.
ir::Value* constant_in(Builder& builder, const Tensor& tensor);

}  // namespace ranvier::onnx
