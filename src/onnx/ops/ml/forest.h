#pragma once

#include <vector>

#include "base/tensor.h"

namespace ranvier::onnx {

// Decision trees, whose leaves add weights to targets.
class Forest {
 public:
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

  // Throws unless every index is in range and every path ends.
  Forest(const std::vector<Node>& nodes, Ints roots, int64_t targets, Aggregate aggregate);

  // How many a row must have.
  int64_t features() const { return features_; }
  int64_t targets() const { return targets_; }
  // Numbers [rows, features] to float64 [rows, targets].
  Tensor score(const Tensor& rows) const;

 private:
  // A node as it is walked. Both ways from a leaf lead back to it.
  struct Fork {
    double threshold;
    int32_t feature;
    int32_t next[2];        // if false, if true
    uint8_t true_outcomes;  // a bit for each way that a value may compare with the threshold
    bool has_members;
  };

  // One row on its way through one tree.
  struct Walk {
    int32_t at;
    const double* features;
    double* totals;
  };

  int32_t step(const Walk& walk) const;
  void finish(std::span<Walk> walks) const;

  std::vector<Fork> forks_;
  std::vector<std::vector<double>> members_;  // sorted; as long as `forks_`, up to the last that has any
  std::vector<Vote> votes_;
  std::vector<size_t> first_vote_;  // of each node, and the end of the last one's
  Ints roots_;
  int64_t features_ = 0;
  int64_t targets_;
  Aggregate aggregate_;
};

}  // namespace ranvier::onnx
