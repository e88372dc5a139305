#pragma once

#include <vector>

#include "base/tensor.h"

namespace ranvier::onnx {

// Decision trees, whose leaves add weights to targets.
struct Forest {
  // Both are numbered as in ONNX's TreeEnsemble.
  enum class Test : uint8_t { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual, Member, Leaf };
  enum class Aggregate : uint8_t { Average, Sum, Min, Max };

  struct Vote {
    int64_t target = 0;
    double weight = 0;
  };

  struct Node {
    Test test = Test::Leaf;
    bool nan_is_true = false;
    int64_t feature = 0;
    double threshold = 0;
    int64_t if_true = 0;
    int64_t if_false = 0;
    std::vector<double> members;
    std::vector<Vote> votes;
  };

  std::vector<Node> nodes;
  Ints roots;
  int64_t targets = 0;
  Aggregate aggregate = Aggregate::Sum;

  // Throws unless every index is in range and every path ends. Gives the number of features that the trees read.
  int64_t check() const;
  // float64 [rows, features] to float64 [rows, targets]
  Tensor score(const Tensor& rows) const;
};

}  // namespace ranvier::onnx
