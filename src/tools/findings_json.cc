#include <nlohmann/json.hpp>

#include "tools/findings.h"
#include "tools/view/drawing.h"

namespace ranvier::tools {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const std::vector<Remark>& remarks) {
  Json list = Json::array();
  for (const Remark& remark : remarks) {
    const ir::Origin* node = remark.node.get();
    Json within = Json::array();
    for (const ir::Origin* around = node ? node->parent.get() : nullptr; around; around = around->parent.get()) {
      within.insert(within.begin(), Json{{"node", around->name}, {"operator", around->op_type}});
    }
    list.push_back({{"node", node ? Json(node->name) : Json()},
                    {"operator", node ? Json(node->op_type) : Json()},
                    {"within", within},
                    {"subject", or_null(remark.subject)},
                    {"message", remark.cause},
                    {"remedy", or_null(remark.remedy)}});
  }
  return list;
}

Json json_of(const Drawing::Graph& graph) {
  Json nodes = Json::array();
  for (const Drawing::Node& node : graph.nodes) {
    Json graphs = Json::array();
    for (const Drawing::Graph& inner : node.graphs) graphs.push_back(json_of(inner));
    nodes.push_back({{"name", node.name},
                     {"op", node.op_type},
                     {"inputs", node.inputs},
                     {"outputs", node.outputs},
                     {"attributes", node.attributes},
                     {"graphs", graphs}});
  }
  return {{"role", graph.role}, {"inputs", graph.inputs}, {"outputs", graph.outputs}, {"nodes", nodes}};
}

}  // namespace

std::string to_json(const std::vector<Remark>& remarks) { return dump(json_of(remarks)); }

std::string to_json(const Findings& findings) {
  return dump({{"model", findings.model}, {"faults", json_of(findings.faults)}, {"notes", json_of(findings.notes)}});
}

std::string to_json(const Simplification& simplification) {
  return dump({{"nodes_before", simplification.nodes().first},
               {"nodes_after", simplification.nodes().second},
               {"changes", json_of(simplification.changes)},
               {"faults", json_of(simplification.faults)},
               {"notes", json_of(simplification.notes)},
               {"checks_passed", simplification.checks_passed},
               {"mismatch", or_null(simplification.mismatch)}});
}

std::string to_json(const Comparison& comparison) {
  Json outputs = Json::array();
  for (const Comparison::Output& output : comparison.outputs) {
    outputs.push_back(
        {{"name", output.name}, {"difference", or_null(output.difference)}, {"is_finite", output.is_finite}});
  }
  Json first;
  if (const std::optional<Culprit>& culprit = comparison.culprit) {
    constexpr const char* kKinds[] = {"diverges", "infinity", "nan"};
    Json within = Json::array();
    for (const Visit& visit : culprit->within) {
      within.push_back({{"node", visit.node->name}, {"operator", visit.node->op_type}, {"turn", or_null(visit.turn)}});
    }
    first = {{"kind", kKinds[static_cast<int>(culprit->kind)]},
             {"node", culprit->node->name},
             {"operator", culprit->node->op_type},
             {"within", within},
             {"tensor", culprit->tensor},
             {"message", comparison.verdict()}};
  }
  return dump({{"passed", comparison.passed()},
               {"sides", Names(comparison.sides.begin(), comparison.sides.end())},
               {"outputs", outputs},
               {"culprit", first},
               {"reduced_nodes", comparison.reduced_nodes}});
}

std::string to_json(const Drawing& drawing) {
  Json tensors = Json::array();
  for (const Drawing::Tensor& tensor : drawing.tensors) {
    tensors.push_back(
        {{"id", tensor.id}, {"name", tensor.name}, {"type", tensor.type}, {"value", or_null(tensor.value)}});
  }
  Json steps = Json::array();
  for (const Drawing::Step& step : drawing.steps) {
    steps.push_back({{"kernel", step.kernel}, {"nodes", step.nodes}, {"seconds", step.seconds}});
  }
  return dump({{"title", drawing.findings.model},
               {"graph", json_of(drawing.graph)},
               {"tensors", tensors},
               {"built", drawing.is_built},
               {"profiled", drawing.is_profiled},
               {"steps", steps},
               {"faults", json_of(drawing.findings.faults)},
               {"notes", json_of(drawing.findings.notes)}},
              -1);
}

}  // namespace ranvier::tools
