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
};

Arguments parse_arguments(const std::vector<std::string>& words);

}  // namespace ranvier::cli
