#include <nlohmann/json.hpp>

#include "tools/report.h"

namespace ranvier::tools {
namespace {

using Json = nlohmann::ordered_json;

constexpr double kMilliseconds = 1e3;

std::string dump(const Json& json) { return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n'; }

Json ports_json(const std::vector<detail::PortInfo>& ports, bool with_default) {
  Json list = Json::array();
  for (const detail::PortInfo& port : ports) {
    if (port.has_default != with_default) continue;
    Json shape;
    if (port.shape) {
      shape = Json::array();
      for (const Dimension& size : *port.shape) std::visit([&](const auto& each) { shape.push_back(each); }, size);
    }
    list.push_back({{"name", port.name},
                    {"dtype", std::string(name_of(port.dtype))},
                    {"shape", shape},
                    {"is_sequence", port.is_sequence},
                    {"is_optional", port.is_optional}});
  }
  return list;
}

Json steps_json(const Benchmark& result) {
  Json list = Json::array();
  const auto runs = static_cast<double>(result.profiled_runs);
  for (const runtime::StepProfile& step : result.steps) {
    list.push_back({{"kernel", step.kernel},
                    {"nodes", step.nodes},
                    {"shape", step.shape},
                    {"calls", step.calls / runs},
                    {"time_ms", kMilliseconds * step.seconds / runs}});
  }
  return list;
}

}  // namespace

std::string to_json(const BenchmarkReport& report) {
  const Benchmark& result = report.result;
  Json inputs = Json::object();
  for (const Input& input : report.inputs) {
    const Span<int64_t> shape = input.value.shape();
    inputs[std::string(input.name)] =
        input.value.kind() == Value::Kind::Tensor ? Json(Ints(shape.begin(), shape.end())) : Json();
  }
  Json latency = {{"min", result.latency.min},  {"p50", result.latency.p50}, {"p90", result.latency.p90},
                  {"p95", result.latency.p95},  {"p99", result.latency.p99}, {"max", result.latency.max},
                  {"mean", result.latency.mean}};
  for (Json& seconds : latency) seconds = kMilliseconds * seconds.get<double>();
  Json json = {{"model", report.model},
               {"shapes", inputs},
               {"build_ms", kMilliseconds * report.build_seconds},
               {"first_run_ms", kMilliseconds * result.first_run_seconds},
               {"context_bytes", result.context_bytes},
               {"runs", result.runs},
               {"latency_ms", latency},
               {"runs_per_second", result.runs_per_second}};
  if (result.profiled_runs > 0) json["profile"] = steps_json(result);
  return dump(json);
}

std::string to_json(const Inspection& inspection) {
  Json json = {{"inputs", ports_json(inspection.inputs, false)},
               {"inputs_with_default", ports_json(inspection.inputs, true)},
               {"outputs", ports_json(inspection.outputs, false)}};
  for (const auto& [stage, ir] : inspection.ir) json["ir"].push_back({{"after", stage}, {"text", ir}});
  if (inspection.plan) json["plan"] = *inspection.plan;
  return dump(json);
}

}  // namespace ranvier::tools
