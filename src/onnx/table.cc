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

const Operator& standard_operator(std::string_view name) { return *table().at({"", name}); }

void refuse_future_version(std::string_view domain, int64_t version) {
  const int64_t newest = domain.empty() ? 29 : domain == kClassicalDomain ? 5 : 1;
  if (version <= newest) return;
  fail(
      "it imports opset {} of {}, but the newest that this release knows is {}; export it with an older opset, or "
      "upgrade Ranvier",
      version, domain.empty() ? "ai.onnx" : domain, newest);
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> all;
  for (const auto& entry : table()) all.push_back(entry.second);
  return all;
}

int64_t version_for(const source::Node& node, const source::OperatorSets& sets) {
  const auto found = sets.find(node.domain);
  if (found == sets.end()) fail("the model does not import the operator set of its domain '{}'", node.domain);
  return found->second;
}

const Operator& operator_for(const source::Node& node, const source::OperatorSets& sets) {
  const Operator* entry = find_operator(node);
  if (entry == nullptr && node.op_type == "ImageDecoder") {
    fail("Ranvier does not decode images; decode them first, and feed the model their pixels");
  }
  if (entry == nullptr && node.op_type == "ZipMap") {
    fail("Ranvier has no maps; export the model with zipmap=False, and it gives its scores as a tensor");
  }
  if (entry == nullptr && (node.op_type == "DictVectorizer" || node.op_type == "CastMap")) {
    fail("Ranvier has no maps; export the model without this step, and feed it the features as a tensor");
  }
  if (entry == nullptr && node.domain.empty()) {
    fail("Ranvier does not know the operator {}; docs/operators.md lists those it supports", node.op_type);
  }
  if (entry == nullptr) {
    fail("Ranvier does not know the operator {} of the domain '{}', and the model holds no function that defines it",
         node.op_type, node.domain);
  }
  const int64_t version = version_for(node, sets);
  refuse_future_version(node.domain, version);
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
