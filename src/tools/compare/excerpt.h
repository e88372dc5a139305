#pragma once

#include "tools/compare/side.h"

namespace ranvier::tools {

// Makes models of parts of a document's graphs.
class Excerpts {
 public:
  explicit Excerpts(const Document& document);

  // An initializer of any graph.
  const Tensor* constant(const std::string& name) const;

  // A model of these nodes. What they read from elsewhere becomes an initializer where it is one, and otherwise an
  // input of the type that it has in `values`.
  Document make(std::vector<Node> nodes, const Names& outputs, const Inputs& values) const;

 private:
  const Document& document_;
  std::unordered_map<std::string, const Tensor*> constants_;
};

// Declares exactly this value's type.
Port port_for(const std::string& name, const Datum& value);

// Those of `values` that are inputs of `document`.
Inputs inputs_for(const Document& document, const Inputs& values);

}  // namespace ranvier::tools
