#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ranvier/engine.h"

namespace ranvier::trtexec {

struct Schedule {
  int64_t streams = 1;
  int64_t iterations = 0;  // for each stream, which goes on until it has both these and the duration
  double duration_ms = 0;
  bool endless = false;
  double warm_up_ms = 0;
  double sleep_ms = 0;             // before the first run
  double idle_ms = 0;              // between runs
  std::optional<std::string> gpu;  // such as "cuda:0"
  bool transfers = true;           // to and from it, in each run
};

// The moments of one run, in milliseconds since the first began.
struct Query {
  double start = 0;
  double uploaded = 0;
  double enqueued = 0;
  double computed = 0;
  double end = 0;
};

struct Trace {
  int64_t warm_up_runs = 0;
  std::vector<Query> queries;  // of all streams, by their start; there is at least one
};

Trace measure(const Engine& engine, const std::vector<Input>& inputs, const Schedule& schedule);

struct LayerTimes {
  struct Layer {
    std::string name;
    std::vector<double> milliseconds;  // for each run
  };

  int64_t runs = 0;
  std::vector<Layer> layers;
};

LayerTimes measure_layers(const Engine& engine, const std::vector<Input>& inputs, const Schedule& schedule);

// As TensorRT names a fused layer: "conv1 + relu1".
std::string layer_name(const Step& step);

}  // namespace ranvier::trtexec
