#pragma once

#include "tools/compare/side.h"

namespace ranvier::tools {

struct SimplifyOptions {
  std::string target;  // empty, or "tensorrt[:RELEASE]"
  // Fixed in the result. Here and in `sample`, an empty name stands for a model's one input.
  std::map<std::string, Ints> shapes;
  Names unused_outputs;
  // Whether initializers that are also inputs become constants. By default they do only where the format makes every
  // initializer an input, as it did before IR version 4.
  std::optional<bool> freeze_initializers;
  bool fold_constants = true;
  bool optimize = true;                // all that is not folding constants
  Names skipped_passes;                // by onnxsim's names
  int64_t largest_tensor = INT64_MAX;  // in bytes, that folding may make

  int checks = 1;  // how many random inputs the result is held against the original on
  Sample sample;
  detail::Settings settings;  // for those runs
};

// As onnxsim takes a size: "1.5GB", in powers of 1024. An empty one is 1KB.
int64_t parse_size(const std::string& text);

struct Simplification {
  std::map<std::string, std::pair<int64_t, int64_t>> operators;  // how many before and after, subgraphs included
  std::vector<Remark> changes;                                   // made for the target
  std::vector<Remark> faults;                                    // that the target would still find
  std::vector<Remark> notes;
  int checks_passed = 0;
  std::optional<std::string> mismatch;  // where set, the result is wrong

  std::pair<int64_t, int64_t> nodes() const;
  void refuse_mismatch() const;
};

Simplification simplify(Document& document, const SimplifyOptions& options);

}  // namespace ranvier::tools
