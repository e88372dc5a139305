#include "onnx/table.h"

#include "onnx/attributes.h"
#include "onnx/faults.h"
#include "onnx/registered.h"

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

bool is_built_in(std::string_view domain, std::string_view name) { return table().contains({domain, name}); }

void refuse_future_version(std::string_view domain, int64_t version) {
  const int64_t newest = domain.empty() ? 29 : domain == kClassicalDomain ? 5 : 1;
  if (version <= newest) return;
  fail_with_remedy(fmt::format("it imports opset {} of {}, but the newest that this release knows is {}", version,
                               domain.empty() ? "ai.onnx" : domain, newest),
                   "export it with an older opset, or upgrade Ranvier");
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> all;
  for (const auto& entry : table()) all.push_back(entry.second);
  return all;
}

int64_t version_for(const source::Node& node, const source::OperatorSets& sets) {
  const auto found = sets.find(node.domain);
  // TensorRT ignores the domain of a plugin, so people do not import it.
  if (found == sets.end() && node.domain == kTensorRtDomain) return 1;
  if (found == sets.end()) {
    fail_with_remedy(fmt::format("the model does not import the operator set of its domain '{}'", node.domain),
                     "add that to its opset_import");
  }
  return found->second;
}

const Operator& operator_for(const source::Node& node, const source::OperatorSets& sets) {
  const Operator* entry = find_operator(node);
  if (entry == nullptr && node.op_type == "ImageDecoder") {
    fail_with_remedy("Ranvier does not decode images", "decode them first, and feed the model their pixels");
  }
  if (entry == nullptr && node.domain.empty()) {
    fail_with_remedy(fmt::format("Ranvier does not know the operator {}", node.op_type),
                     "write it with those that docs/operators.md lists, or load its plugin");
  }
  if (entry == nullptr) {
    fail_with_remedy(fmt::format("Ranvier does not know the operator {} of the domain '{}'", node.op_type, node.domain),
                     "export it as standard operators, or supply it by load_plugin, --plugin or register_operator");
  }
  const int64_t version = version_for(node, sets);
  refuse_future_version(node.domain, version);
  if (version < entry->since) {
    fail_with_remedy(fmt::format("{} is supported from opset {}, but the model imports opset {}", node.op_type,
                                 entry->since, version),
                     "convert it with onnx.version_converter");
  }
  return *entry;
}

void check_operator(const source::Node& node, const source::OperatorSets& sets) {
  if (registered_for(node, sets)) return;
  operator_for(node, sets);
  check_attributes(node, version_for(node, sets));
}

const source::Function* function_for(const source::Model& model, const source::Node& node,
                                     const source::OperatorSets& sets) {
  const source::Function* function = model.function_called_by(node);
  const Operator* entry = function ? find_operator(node) : nullptr;
  return entry && sets.contains(node.domain) && version_for(node, sets) >= entry->since ? nullptr : function;
}

}  // namespace ranvier::onnx
