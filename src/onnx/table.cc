#include "onnx/table.h"

namespace ranvier::onnx {
namespace {

using Key = std::pair<std::string_view, std::string_view>;

const std::map<Key, const Operator*>& table() {
  static const auto operators = [] {
    std::map<Key, const Operator*> all;
#define RANVIER_ADD(family) \
  for (const Operator& entry : family##_operators()) all[{entry.domain, entry.name}] = &entry;
    RANVIER_FAMILIES(RANVIER_ADD)
#undef RANVIER_ADD
    return all;
  }();
  return operators;
}

const Operator* find_operator(const source::Node& node) {
  const auto found = table().find({node.domain, node.op_type});
  return found == table().end() ? nullptr : found->second;
}

}  // namespace

int64_t version_for(const source::Node& node, const source::OperatorSets& sets) {
  const auto found = sets.find(node.domain);
  if (found == sets.end()) fail("the model does not import the operator set of its domain '{}'", node.domain);
  return found->second;
}

const Operator& operator_for(const source::Node& node, int64_t version) {
  const Operator* entry = find_operator(node);
  if (entry == nullptr && node.domain.empty()) {
    fail("Ranvier does not know the operator {}; docs/operators.md lists those it supports", node.op_type);
  }
  if (entry == nullptr) {
    fail("Ranvier does not know the operator {} of the domain '{}', and the model holds no function that defines it",
         node.op_type, node.domain);
  }
  if (version < entry->since) {
    fail("{} is supported from opset {}, but the model imports opset {}; convert it with onnx.version_converter",
         node.op_type, entry->since, version);
  }
  return *entry;
}

const source::Function* function_for(const source::Model& model, const source::Node& node,
                                     const source::OperatorSets& sets) {
  const source::Function* function = model.function_called_by(node);
  const Operator* entry = function ? find_operator(node) : nullptr;
  return entry && sets.contains(node.domain) && version_for(node, sets) >= entry->since ? nullptr : function;
}

}  // namespace ranvier::onnx
