#include "onnx/ops/ml/forest.h"

#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/numeric.h"

namespace ranvier::onnx {
namespace {

// So many walks take their steps side by side, without branches, so that each hides the others' wait for memory.
constexpr size_t kLanes = 16;
// Rows that go through a tree while it is in the cache.
constexpr int64_t kBlockRows = 128;

// Bit (value <= threshold) + 2 * (value >= threshold) stands for each.
enum Outcome : uint8_t { kUnordered = 1, kBelow = 2, kAbove = 4, kSame = 8 };

uint8_t true_outcomes_of(const Forest::Node& node) {
  constexpr int kOfTest[] = {kBelow | kSame, kBelow, kAbove | kSame, kAbove, kSame, kBelow | kAbove | kUnordered, 0, 0};
  return kOfTest[static_cast<size_t>(node.test)] | (node.nan_is_true ? kUnordered : 0);
}

int32_t checked_index(int64_t index, int64_t count, const char* what) {
  if (index < 0 || index >= std::min<int64_t>(count, INT32_MAX)) {
    fail("a tree refers to {} {}, which does not exist", what, index);
  }
  return static_cast<int32_t>(index);
}

// Taking away nodes that have no parent left takes all, unless some form a cycle.
void refuse_cycles(const std::vector<Forest::Node>& nodes) {
  Ints parents(nodes.size());
  for (const Forest::Node& node : nodes) {
    if (node.test == Forest::Test::Leaf) continue;
    for (const int64_t child : {node.if_true, node.if_false}) ++parents[child];
  }
  Ints taken;
  for (int64_t i = 0; i < std::ssize(nodes); ++i) {
    if (parents[i] == 0) taken.push_back(i);
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    const Forest::Node& node = nodes[taken[i]];
    for (const int64_t child : {node.if_true, node.if_false}) {
      if (node.test != Forest::Test::Leaf && --parents[child] == 0) taken.push_back(child);
    }
  }
  if (taken.size() < nodes.size()) fail("a tree has a cycle");
}

}  // namespace

Forest::Forest(const std::vector<Node>& nodes, Ints roots, int64_t targets, Aggregate aggregate)
    : first_vote_(1), roots_(std::move(roots)), targets_(targets), aggregate_(aggregate) {
  if (targets < 1 || targets > INT32_MAX) fail("its trees cannot have {} targets", targets);
  const auto checked_node = [&](int64_t index) { return checked_index(index, std::ssize(nodes), "node"); };
  for (const int64_t root : roots_) checked_node(root);
  for (const Node& node : nodes) {
    for (const Vote& vote : node.votes) votes_.push_back({checked_index(vote.target, targets, "target"), vote.weight});
    first_vote_.push_back(votes_.size());
    if (node.test == Test::Leaf) {
      const int32_t self = checked_node(std::ssize(forks_));
      forks_.push_back({.next = {self, self}});
      continue;
    }
    forks_.push_back({node.threshold,
                      checked_index(node.feature, INT32_MAX, "feature"),
                      {checked_node(node.if_false), checked_node(node.if_true)},
                      true_outcomes_of(node),
                      node.test == Test::Member});
    features_ = std::max(features_, node.feature + 1);
    if (node.test != Test::Member) continue;
    members_.resize(forks_.size());
    members_.back() = node.members;
    std::sort(members_.back().begin(), members_.back().end());
  }
  refuse_cycles(nodes);
}

inline int32_t Forest::step(const Walk& walk) const {
  const Fork& fork = forks_[walk.at];
  const double value = walk.features[fork.feature];
  if (fork.has_members && !std::isnan(value)) [[unlikely]] {
    return fork.next[std::binary_search(members_[walk.at].begin(), members_[walk.at].end(), value)];
  }
  return fork.next[fork.true_outcomes >> ((value <= fork.threshold) + 2 * (value >= fork.threshold)) & 1];
}

void Forest::finish(std::span<Walk> walks) const {
  for (int32_t moved = 1; moved != 0;) {
    moved = 0;
    for (Walk& walk : walks) {
      const int32_t next = step(walk);
      moved |= next ^ walk.at;
      walk.at = next;
    }
  }
  for (const Walk& walk : walks) {
    for (size_t i = first_vote_[walk.at]; i < first_vote_[walk.at + 1]; ++i) {
      double& total = walk.totals[votes_[i].target];
      const double weight = votes_[i].weight;
      total = aggregate_ == Aggregate::Min   ? std::fmin(total, weight)
              : aggregate_ == Aggregate::Max ? std::fmax(total, weight)
                                             : total + weight;
    }
  }
}

Tensor Forest::score(const Tensor& rows) const {
  const int64_t count = rows.shape[0];
  const int64_t width = rows.shape[1];
  Tensor scores = Tensor::zeros(DType::Float64, {count, targets_});
  const std::span totals(scores.as<double>(), scores.count());
  // An extreme is NaN until its first vote.
  const bool is_extreme = aggregate_ == Aggregate::Min || aggregate_ == Aggregate::Max;
  if (is_extreme) std::fill(totals.begin(), totals.end(), NAN);

  // A leaf reads the first feature, so there must be one.
  std::vector<double> block(std::min(count, kBlockRows) * width + 1);
  for (int64_t first = 0; first < count; first += kBlockRows) {
    const int64_t size = std::min(count - first, kBlockRows);
    convert_row(DType::Float64, block.data(), rows.dtype, rows.data + byte_count(rows.dtype, Extents{first, width}),
                size * width);
    Walk walks[kLanes];
    size_t waiting = 0;
    for (const int64_t root : roots_) {
      for (int64_t row = 0; row < size; ++row) {
        walks[waiting++] = {static_cast<int32_t>(root), &block[row * width], &totals[(first + row) * targets_]};
        if (waiting == kLanes) finish({walks, std::exchange(waiting, 0)});
      }
    }
    finish({walks, waiting});
  }
  for (double& total : totals) {
    if (is_extreme && std::isnan(total)) total = 0;
    if (aggregate_ == Aggregate::Average && !roots_.empty()) total /= static_cast<double>(roots_.size());
  }
  return scores;
}

}  // namespace ranvier::onnx
