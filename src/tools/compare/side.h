// Running a model in one of several ways, and telling whether two results agree.
#pragma once

#include "engine/settings.h"
#include "tools/model/document.h"

namespace ranvier::tools {

using Inputs = std::map<std::string, Datum>;
using Outputs = std::vector<Datum>;  // in the model's order

using Run = std::function<Outputs(const Inputs&)>;
// Prepares to run a document, which must outlast what comes back. Strings in the outputs last as long as the side.
using Side = std::function<Run(const Document&)>;

Side engine_side(detail::Settings settings, std::optional<double> timeout);
// The plain kernels, with no pass and no fusion.
Side interpreter_side();

// What is given of a model's inputs. The rest are made up.
struct Sample {
  Inputs values;
  std::map<std::string, Ints> shapes;
};

// Runs on seeded random inputs. Nothing says which sizes and integers a model takes, so it tries a few kinds in turn,
// and throws the first one's error if all fail.
std::pair<Inputs, Outputs> run_on_sample(const Run& run, const Graph& graph, const Sample& sample, unsigned seed);

struct Tolerance {
  double relative = 0;
  double absolute = 0;
  bool scales = false;  // `absolute` is a share of the largest element, where that is more than 1
};

// How `found` differs from `expected`, if it does. NaN equals NaN, and integers must be equal.
std::optional<std::string> difference(const Datum& found, const Datum& expected, const Tolerance& tolerance);

// The worst that a value holds.
enum class Finiteness : uint8_t { Finite, Infinite, NotANumber };
Finiteness finiteness_of(const Datum& value);

}  // namespace ranvier::tools
