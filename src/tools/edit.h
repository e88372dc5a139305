#pragma once

#include "tools/model/document.h"

namespace ranvier::tools {

// They are made in the order of these members, so every name but a new one is the model's own.
struct Edits {
  Names bypass;   // nodes, each by its name or by a tensor that it makes
  Names inputs;   // tensors that become inputs, which cuts off what made them
  Names outputs;  // where given, these are all the outputs
  Names add_outputs;
  Names drop_outputs;
  std::map<std::string, Port::Axis> dimensions;           // for every input axis of this name
  std::map<std::string, std::vector<Port::Axis>> shapes;  // of inputs
  std::map<std::string, DType> retype;                    // inputs and outputs
  std::map<std::string, std::string> rename;              // tensors
};

// Gives what the user should know of the result. Throws where an edit cannot be made, or leaves the model invalid.
std::vector<Remark> edit(Document& document, const Edits& edits);

// A whole number is a size, "?" and "-1" are free, and anything else is the name of a free size.
Port::Axis parse_axis(const std::string& text);
// Throws for a name that is not a type's.
DType parse_dtype(const std::string& name);

void set_input_shape(Document& document, const std::string& name, const std::vector<Port::Axis>& axes);
void drop_outputs(Graph& graph, const Names& names);

}  // namespace ranvier::tools
