#pragma once

#include <set>
#include <unordered_map>

#include "builder/builder.h"
#include "tools/model/document.h"

namespace ranvier::tools {

// What the importer finds each tensor of a document to be, in subgraphs too: its value in the core IR, before any pass.
// Tensors that are equal on every run often have the very same value. Nothing is known of what depends on a fault, on
// an unknown operator or on a rank that only a run can tell, nor of the inside of a function.
class Facts {
 public:
  // Inputs that have a default count as inputs.
  explicit Facts(const Document& document);

  // Unknown operators are not among these.
  const std::vector<Remark>& faults() const { return faults_; }
  // Throws where there are any.
  const Facts& of_valid_model() const;
  const std::set<std::string>& unknown_operators() const { return unknown_operators_; }

  // These are null where nothing is known; the second also for what is not a tensor of known rank.
  const ir::Value* value(const std::string& name) const;
  const ir::Value* tensor(const std::string& name) const;

  // The contents, where they follow from constants alone. Strings are left out.
  std::optional<Tensor> contents(const ir::Value* value) const;
  // The one element of a tensor of whole numbers or bools, where it is known as an expression.
  std::optional<Dim> element(const std::string& name) const;

  // As a model would declare it. A size has a name only where it is that of an input's.
  std::optional<Port> port(const std::string& name) const;

 private:
  class Recorder;

  std::string label_;
  ir::Module module_;
  std::unordered_map<std::string, const ir::Value*> values_;
  std::unordered_map<Dim, std::string, DimHash> size_names_;
  std::set<std::string> unknown_operators_;
  std::vector<onnx::Fault> faults_;
};

// Brings the declared types of outputs, subgraphs' ports and `value_info` into line with the facts.
void restate_types(Document& document, const Facts& facts);

}  // namespace ranvier::tools
