#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "engine/settings.h"
#include "tools/benchmark.h"
#include "tools/inspect.h"

namespace ranvier::cli {

// The command line itself is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

// The command has printed why it fails.
struct ReportedFailure : std::exception {};

using Words = std::vector<std::string>;

struct SimplifyArguments {
  Words fixed_shapes;
  Words test_shapes;
  Words unused_outputs;
  std::optional<Words> skipped;
  std::optional<bool> freeze_initializers;
  std::optional<std::string> largest_tensor;
  bool skip_folding = false;
  bool skip_batch_norm = false;
  int checks = 1;
};

struct EditArguments {
  Words bypass, inputs, outputs, add_outputs, drop_outputs, dimensions, retype, rename;
};

struct CompareArguments {
  std::optional<std::string> against;
  std::optional<std::string> reduced;
  std::optional<double> rtol;
  std::optional<double> atol;
};

struct TensorFlowArguments {
  Words inputs, outputs, tags;
  std::optional<std::string> signature;
};

struct PluginArguments {
  Words op_types, nodes;
  std::string mapping;
};

struct Arguments {
  void (*command)(const Arguments&) = nullptr;  // null where help or the version was asked for, and has been printed
  std::string model;
  std::string output;
  detail::Settings settings;
  std::vector<std::string> shapes;  // NAME=SHAPE
  std::vector<std::string> inputs;  // NAME=FILE
  std::optional<double> timeout;
  bool json = false;
  tools::BenchmarkOptions benchmark;
  tools::InspectOptions inspect;

  std::string target;
  bool overwrite = false;
  bool external_data = false;
  SimplifyArguments simplify;
  EditArguments edit;
  CompareArguments compare;
  Words libraries;  // of plugins, to load first
  TensorFlowArguments tensorflow;
  PluginArguments plugin;
};

Arguments parse_arguments(const std::vector<std::string>& words);

}  // namespace ranvier::cli
