#include <fmt/core.h>

#include <algorithm>

#include "tools/report.h"

namespace ranvier::tools {
namespace {

constexpr size_t kNodesShown = 4;

std::string escape(std::string_view text, bool keep_line_breaks) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    // U+0080 to U+009F are controls too.
    if (byte == 0xC2 && next >= 0x80 && next <= 0x9F) {
      result += fmt::format("\\x{:02x}", next);
      ++i;
    } else if ((byte < ' ' || byte == 0x7F) && !(keep_line_breaks && byte == '\n')) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string duration(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.3f} ms", seconds * 1e3) : fmt::format("{:.3f} s", seconds);
}

std::string size(size_t bytes) {
  return bytes < (1 << 20) ? fmt::format("{:.1f} KiB", bytes / 0x1p10) : fmt::format("{:.1f} MiB", bytes / 0x1p20);
}

std::string node_names(const std::vector<std::string>& nodes) {
  std::string text;
  for (size_t i = 0; i < std::min(nodes.size(), kNodesShown); ++i) text += (i > 0 ? ", " : "") + printable(nodes[i]);
  if (nodes.size() > kNodesShown) text += fmt::format(" and {} more", nodes.size() - kNodesShown);
  return text;
}

std::string profile_table(const Benchmark& result) {
  double total = 0;
  size_t kernel_width = std::string_view("kernel").size();
  size_t shape_width = std::string_view("shape").size();
  for (const runtime::StepProfile& step : result.steps) {
    total += step.seconds;
    kernel_width = std::max(kernel_width, step.kernel.size());
    shape_width = std::max(shape_width, step.shape.size());
  }
  constexpr std::string_view kRow = "{:>6}  {:>11}  {:>6}  {:<{}}  {:<{}}  {}\n";
  std::string text = fmt::format("\nsteps, for one run (the mean of {}):\n", result.profiled_runs);
  text += fmt::format(kRow, "share", "time", "calls", "kernel", kernel_width, "shape", shape_width, "nodes");
  for (const runtime::StepProfile& step : result.steps) {
    text += fmt::format(kRow, fmt::format("{:.1f}%", total > 0 ? 100 * step.seconds / total : 0),
                        duration(step.seconds / result.profiled_runs), divide_up(step.calls, result.profiled_runs),
                        printable(step.kernel), kernel_width, step.shape, shape_width, node_names(step.nodes));
  }
  return text;
}

std::string port_table(std::string_view title, const std::vector<detail::PortInfo>& ports, bool with_default) {
  size_t width = 0;
  for (const detail::PortInfo& port : ports) {
    if (port.has_default == with_default) width = std::max(width, printable(port.name).size());
  }
  std::string rows;
  for (const detail::PortInfo& port : ports) {
    if (port.has_default != with_default) continue;
    rows += fmt::format("  {:<{}}  {}\n", printable(port.name), width, printable(detail::describe(port)));
  }
  return rows.empty() ? rows : fmt::format("{}:\n{}", title, rows);
}

}  // namespace

std::string printable(std::string_view text) { return escape(text, false); }
std::string printable_lines(std::string_view text) { return escape(text, true); }

std::string describe(const Value& value) {
  if (value.kind() == Value::Kind::None) return "none";
  if (value.kind() == Value::Kind::Map) return fmt::format("map of {}", value.keys().shape()[0]);
  if (value.kind() == Value::Kind::Sequence) return fmt::format("sequence of {}", value.items().size());
  return fmt::format("{}{}", name_of(value.dtype()), to_string(IntSpan(value.shape().data(), value.shape().size())));
}

std::string to_text(const BenchmarkReport& report) {
  const Benchmark& result = report.result;
  const Latency& latency = result.latency;
  std::string text = fmt::format("model       {}\n", printable(report.model));
  for (const Input& input : report.inputs) {
    text += fmt::format("input       {}: {}\n", printable(input.name), describe(input.value));
  }
  text += fmt::format("start       built in {}, first run in {}\n", duration(report.build_seconds),
                      duration(result.first_run_seconds));
  text += fmt::format("memory      {} in the context\n", size(result.context_bytes));
  text += fmt::format("latency     p50 {}, p90 {}, p95 {}, p99 {}\n", duration(latency.p50), duration(latency.p90),
                      duration(latency.p95), duration(latency.p99));
  text += fmt::format("            min {}, mean {}, max {}\n", duration(latency.min), duration(latency.mean),
                      duration(latency.max));
  text += fmt::format("throughput  {:.1f} runs/s over {} runs\n", result.runs_per_second, result.runs);
  return result.profiled_runs > 0 ? text + profile_table(result) : text;
}

std::string to_text(const Inspection& inspection) {
  std::string text = port_table("inputs", inspection.inputs, false) +
                     port_table("inputs with a default", inspection.inputs, true) +
                     port_table("outputs", inspection.outputs, false);
  for (const auto& [stage, ir] : inspection.ir) text += fmt::format("\nIR after {}:\n{}", stage, printable_lines(ir));
  if (inspection.plan) text += "\nplan:\n" + printable_lines(*inspection.plan);
  return text;
}

}  // namespace ranvier::tools
