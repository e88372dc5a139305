// Nodes whose operator comes from outside. One of Ranvier's own, and then a function of the model's, come first.
#pragma once

#include "onnx/source.h"
#include "plugins/registry.h"

namespace ranvier::onnx {

class Scope;

// Throws where one of them could never be used, as Ranvier has that operator itself; then none is defined.
void register_operators(std::vector<plugins::Definition> definitions);

// The plugin or callback that serves `node`, or null.
std::shared_ptr<const plugins::Definition> registered_for(const source::Node& node, const source::OperatorSets& sets);

ir::Values lower_registered(const Scope& scope, const source::Node& node, const plugins::Definition& definition);

// Each plugin's operator or callback that the model can reach, once.
std::vector<plugins::Identity> registered_operators_in(const Model& model);

}  // namespace ranvier::onnx
