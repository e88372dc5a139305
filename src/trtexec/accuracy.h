#pragma once

#include <array>

#include "ranvier/engine.h"
#include "trtexec/flags.h"

namespace ranvier::trtexec {

struct Accuracy {
  // The share of elements beyond the tolerances; the mean absolute, mean squared and largest error; 1 - the cosine.
  enum class Measure : uint8_t { L0, L1, L2, LInf, Cos };
  static constexpr std::array<std::string_view, 5> kNames = {"l0", "l1", "l2", "lInf", "cos"};

  Measure measure = Measure::L0;
  double threshold = 0;
  double absolute = 0;
  double relative = 0;
};

// Throws unless each output that --loadRefOutputs in `pair` names is close enough to its file.
void check_accuracy(const Accuracy& accuracy, const Flags& pair, const std::vector<Port>& ports,
                    const Outputs& outputs);

}  // namespace ranvier::trtexec
