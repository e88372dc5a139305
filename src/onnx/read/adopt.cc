#include "onnx/read/adopt.h"

#include <set>

#include "onnx/table.h"
#include "plugins/registry.h"

namespace ranvier::onnx {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<proto::NodeProto>;
using Imports = google::protobuf::RepeatedPtrField<proto::OperatorSetIdProto>;

std::string plain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

class Adopter {
 public:
  explicit Adopter(proto::ModelProto& model) : model_(model) {
    for (const auto& function : model.functions()) settled_.emplace(plain(function.domain()), function.name());
  }

  void visit(const Nodes& nodes, const Imports& imports) {
    for (const proto::NodeProto& node : nodes) {
      const std::string domain = plain(node.domain());
      if (!is_built_in(domain, node.op_type()) && settled_.emplace(domain, node.op_type()).second) {
        adopt(domain, node.op_type(), version_of(domain, imports));
      }
      for (const auto& attribute : node.attribute()) visit(attribute.g().node(), imports);
    }
  }

 private:
  int64_t version_of(const std::string& domain, const Imports& imports) const {
    for (const Imports* some : {&imports, &model_.opset_import()}) {
      for (const auto& set : *some) {
        if (plain(set.domain()) == domain) return set.version();
      }
    }
    return 1;
  }

  void adopt(const std::string& domain, const std::string& name, int64_t version) {
    const auto definition = plugins::find(domain, name, version);
    if (!definition || definition->function.empty()) return;
    proto::FunctionProto& function = *model_.add_functions();
    if (!function.ParseFromString(definition->function)) fail("the registered function {} is damaged", name);
    function.set_domain(domain);
    function.set_name(name);
  }

  proto::ModelProto& model_;
  std::set<std::pair<std::string, std::string>> settled_;
};

}  // namespace

void adopt_registered_functions(proto::ModelProto& model) {
  Adopter adopter(model);
  adopter.visit(model.graph().node(), model.opset_import());
  // The list grows meanwhile, and its items stay in place.
  for (int i = 0; i < model.functions_size(); ++i) {
    adopter.visit(model.functions(i).node(), model.functions(i).opset_import());
  }
}

}  // namespace ranvier::onnx
