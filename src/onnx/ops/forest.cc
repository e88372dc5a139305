#include "onnx/ops/forest.h"

#include <cmath>

#include "base/error.h"

namespace ranvier::onnx {
namespace {

bool passes(const Forest::Node& node, double value) {
  if (std::isnan(value) && node.nan_is_true) return true;
  switch (node.test) {
    case Forest::Test::LessEqual: return value <= node.threshold;
    case Forest::Test::Less: return value < node.threshold;
    case Forest::Test::GreaterEqual: return value >= node.threshold;
    case Forest::Test::Greater: return value > node.threshold;
    case Forest::Test::Equal: return value == node.threshold;
    case Forest::Test::NotEqual: return value != node.threshold;
    default: return std::count(node.members.begin(), node.members.end(), value) > 0;
  }
}

void check_index(int64_t index, int64_t count, const char* what) {
  if (index < 0 || index >= count) fail("a tree refers to {} {}, which does not exist", what, index);
}

}  // namespace

int64_t Forest::check() const {
  int64_t features = 0;
  Ints parents(nodes.size());
  for (const int64_t root : roots) check_index(root, std::ssize(nodes), "node");
  for (const Node& node : nodes) {
    for (const Vote& vote : node.votes) check_index(vote.target, targets, "target");
    if (node.test == Test::Leaf) continue;
    check_index(node.feature, INT32_MAX, "feature");
    features = std::max(features, node.feature + 1);
    for (const int64_t child : {node.if_true, node.if_false}) {
      check_index(child, std::ssize(nodes), "node");
      ++parents[child];
    }
  }
  // Taking away nodes that have no parent left takes all, unless some form a cycle.
  Ints taken;
  for (int64_t i = 0; i < std::ssize(nodes); ++i) {
    if (parents[i] == 0) taken.push_back(i);
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    const Node& node = nodes[taken[i]];
    for (const int64_t child : {node.if_true, node.if_false}) {
      if (node.test != Test::Leaf && --parents[child] == 0) taken.push_back(child);
    }
  }
  if (taken.size() < nodes.size()) fail("a tree has a cycle");
  return features;
}

Tensor Forest::score(const Tensor& rows) const {
  Tensor scores = Tensor::zeros(DType::Float64, {rows.shape[0], targets});
  std::vector<bool> has_vote;
  for (int64_t row = 0; row < rows.shape[0]; ++row) {
    const double* features = rows.as<double>() + row * rows.shape[1];
    const std::span totals(scores.as<double>() + row * targets, targets);
    has_vote.assign(targets, false);
    for (const int64_t root : roots) {
      const Node* node = &nodes[root];
      while (node->test != Test::Leaf)
        node = &nodes[passes(*node, features[node->feature]) ? node->if_true : node->if_false];
      for (const Vote& vote : node->votes) {
        double& total = totals[vote.target];
        if (aggregate == Aggregate::Average || aggregate == Aggregate::Sum) {
          total += vote.weight;
        } else if (!has_vote[vote.target] || (vote.weight < total) == (aggregate == Aggregate::Min)) {
          total = vote.weight;
        }
        has_vote[vote.target] = true;
      }
    }
    for (double& total : totals) total /= aggregate == Aggregate::Average ? static_cast<double>(roots.size()) : 1;
  }
  return scores;
}

}  // namespace ranvier::onnx
