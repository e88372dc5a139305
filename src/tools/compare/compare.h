#pragma once

#include "tools/compare/trace.h"

namespace ranvier::tools {

inline constexpr std::string_view kInterpreterSide = "reference";
inline constexpr std::string_view kOnnxRuntimeSide = "onnxruntime";

struct CompareOptions {
  detail::Settings settings;  // of the first side, whose device may also be one of the two names above
  // The second side: one of those names, a device, DEVICE:PRECISION, or a folder of saved outputs.
  std::string against{kInterpreterSide};
  Sample sample;
  std::optional<double> rtol;
  std::optional<double> atol;
  std::optional<double> timeout;
  std::optional<std::filesystem::path> reduced;  // where to write a small model that shows the fault
};

struct Comparison {
  struct Output {
    std::string name;
    std::optional<std::string> difference;
    bool is_finite = true;  // on both sides
  };

  std::array<std::string, 2> sides;
  Tolerance tolerance;
  std::vector<Output> outputs;
  std::optional<Culprit> culprit;  // without its levels
  int64_t reduced_nodes = 0;       // 0 where nothing was written

  // The outputs agree, and no node has put an infinity or a NaN into them.
  bool passed() const;
  // What is wrong with the culprit, as a sentence about it.
  std::string verdict() const;
};

// Only the Python package can call ONNX Runtime. It sets this once, when it is imported.
void provide_onnx_runtime(Side (*make)());

Comparison compare(const Document& document, const CompareOptions& options);

}  // namespace ranvier::tools
