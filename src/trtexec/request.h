// The values of the flags that need no model, checked before any work is done.
#pragma once

#include "trtexec/accuracy.h"
#include "trtexec/flags.h"
#include "trtexec/measure.h"

namespace ranvier::trtexec {

enum class LayerDetail : uint8_t { None, Names, Full };

struct Request {
  explicit Request(const CommandLine& line);

  std::string device;       // as Options::device takes it
  std::string device_name;  // for a person
  std::optional<std::string> precision;
  int64_t profile = 0;
  Schedule schedule;
  Accuracy accuracy;
  std::optional<int64_t> runs_per_line;
  std::vector<double> percentiles;
  LayerDetail layer_detail = LayerDetail::Names;
};

}  // namespace ranvier::trtexec
