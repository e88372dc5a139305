// What the tools say, for a person or as JSON. Either way, names from a model cannot act on a terminal.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/benchmark.h"

namespace ranvier::tools {

struct BenchmarkReport {
  std::string model;
  double build_seconds = 0;
  std::vector<Input> inputs;
  Benchmark result;
};

struct Inspection {
  std::vector<detail::PortInfo> inputs;
  std::vector<detail::PortInfo> outputs;
  std::vector<std::pair<std::string, std::string>> ir;  // a stage, and the IR after it
  std::optional<std::string> plan;
};

std::string to_text(const BenchmarkReport& report);
std::string to_text(const Inspection& inspection);
std::string to_json(const BenchmarkReport& report);
std::string to_json(const Inspection& inspection);

// With each control character written as \xNN.
std::string printable(std::string_view text);
// The same, but for line breaks.
std::string printable_lines(std::string_view text);

// "float32[1, 60, 8]"
std::string describe(const Value& value);

}  // namespace ranvier::tools
