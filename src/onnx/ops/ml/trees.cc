// The tree ensembles: their attributes, read into a Forest.
#include <cmath>
#include <map>
#include <set>

#include "onnx/ops/callback.h"
#include "onnx/ops/family.h"
#include "onnx/ops/ml/forest.h"
#include "onnx/ops/ml/scores.h"

namespace ranvier::onnx {
namespace {

using Nodes = std::vector<Forest::Node>;

// An attribute that is a list of floats, or a tensor under the same name or with "_as_tensor" after it.
std::vector<double> numbers(const Node& n, const std::string& name) {
  const bool is_tensor = n.op_type() == "TreeEnsemble" && n.has_attribute(name);
  if (!is_tensor && !n.has_attribute(name + "_as_tensor")) {
    const std::vector<float> listed = n.reals(name);
    return {listed.begin(), listed.end()};
  }
  const std::optional<Tensor> tensor =
      n.builder().contents(n.tensor(is_tensor ? name : name + "_as_tensor").cast(DType::Float64).value());
  if (!tensor) fail("the attribute '{}' must be constant", name);
  return {tensor->as<double>(), tensor->as<double>() + tensor->count()};
}

// A table whose columns are attributes of one length.
struct Columns {
  const Node& node;
  size_t rows;

  template <class T>
  std::vector<T> checked(std::vector<T> values, const std::string& name) const {
    if (values.size() != rows) fail("the attribute '{}' has {} values, but it must have {}", name, values.size(), rows);
    return values;
  }
  Ints integers(const std::string& name) const { return checked(node.integers(name), name); }
  std::vector<double> reals(const std::string& name) const { return checked(numbers(node, name), name); }
};

// The nodes, without their tests and children.
Nodes nodes_of(const Node& n, const char* thresholds_name) {
  const Ints features = n.integers("nodes_featureids");
  const Columns columns{n, features.size()};
  const std::vector<double> thresholds = columns.reals(thresholds_name);
  const char* nan_name = "nodes_missing_value_tracks_true";
  const Ints nan_is_true = n.integers(nan_name, {}).empty() ? Ints(features.size()) : columns.integers(nan_name);
  Nodes nodes;
  for (size_t i = 0; i < features.size(); ++i) {
    nodes.push_back({.nan_is_true = nan_is_true[i] != 0, .feature = features[i], .threshold = thresholds[i]});
  }
  return nodes;
}

// float64 [rows, targets]
Term forest_scores(const Node& n, Forest forest) {
  const Term x = features_of(n);
  const int64_t features = forest.features();
  n.require(less_equal(features, x.dim(1)), "its trees read {} features, but the input has {}", {features, x.dim(1)});
  const Shape shape{x.dim(0), forest.targets()};
  const auto run = [shared = std::make_shared<const Forest>(std::move(forest))](const std::vector<Tensor>& inputs,
                                                                                StringPool&) {
    return std::vector{shared->score(inputs[0])};
  };
  return call(n, {x}, {DType::Float64}, run)[0].reshape(shape);
}

int64_t option(const Node& n, const char* name, int64_t fallback, int64_t last) {
  const int64_t value = n.integer(name, fallback);
  if (value < 0 || value > last) fail("the attribute '{}' is {}, but only 0 to {} are supported", name, value, last);
  return value;
}

Terms tree_ensemble(const Node& n) {
  Nodes nodes = nodes_of(n, "nodes_splits");
  const Columns columns{n, nodes.size()};
  const std::vector<double> modes = columns.reals("nodes_modes");
  const std::vector<double> members = numbers(n, "membership_values");
  const Ints targets = n.integers("leaf_targetids");
  // The leaves come after the other nodes.
  const auto children = [&](const std::string& side) {
    Ints places = columns.integers("nodes_" + side + "nodeids");
    const Ints is_leaf = columns.integers("nodes_" + side + "leafs");
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] < 0 || places[i] >= (is_leaf[i] != 0 ? targets.size() : columns.rows)) {
        fail("a tree refers to {} {}, which does not exist", is_leaf[i] != 0 ? "leaf" : "node", places[i]);
      }
      if (is_leaf[i] != 0) places[i] += std::ssize(places);
    }
    return places;
  };
  const Ints if_true = children("true");
  const Ints if_false = children("false");
  auto member = members.begin();
  for (size_t i = 0; i < columns.rows; ++i) {
    Forest::Node& node = nodes[i];
    if (!(modes[i] >= 0 && modes[i] <= 6)) fail("'nodes_modes' holds {}, which is no mode", modes[i]);
    node.test = static_cast<Forest::Test>(modes[i]);
    node.if_true = if_true[i];
    node.if_false = if_false[i];
    // NaN ends each set.
    while (node.test == Forest::Test::Member && member != members.end() && !std::isnan(*member++))
      node.members.push_back(member[-1]);
  }
  const std::vector<double> weights = Columns{n, targets.size()}.reals("leaf_weights");
  for (size_t i = 0; i < targets.size(); ++i) nodes.push_back({.votes = {{targets[i], weights[i]}}});
  Forest forest(nodes, n.integers("tree_roots"), n.integer("n_targets"),
                static_cast<Forest::Aggregate>(option(n, "aggregate_function", 1, 3)));
  const auto transform = static_cast<Transform>(option(n, "post_transform", 0, 4));
  return {transformed(forest_scores(n, std::move(forest)), transform).cast(n.input(0).dtype())};
}

Forest::Test test_named(const std::string& name) {
  constexpr std::string_view kNames[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                         "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  if (found == std::end(kNames) && name != "LEAF") fail("'nodes_modes' holds '{}', which is no mode", name);
  return name == "LEAF" ? Forest::Test::Leaf : static_cast<Forest::Test>(found - kNames);
}

// The older operators name a node by its tree and its number there. `prefix` begins the attributes of the votes.
Term numbered_forest_scores(const Node& n, const std::string& prefix, int64_t targets) {
  Nodes nodes = nodes_of(n, "nodes_values");
  const Columns columns{n, nodes.size()};
  const Ints trees = columns.integers("nodes_treeids");
  const Ints names = columns.integers("nodes_nodeids");
  std::map<std::pair<int64_t, int64_t>, int64_t> places;
  // The first node of a tree is its root.
  std::set<int64_t> rooted;
  Ints roots;
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    if (!places.insert({{trees[i], names[i]}, i}).second) fail("tree {} has two nodes {}", trees[i], names[i]);
    if (rooted.insert(trees[i]).second) roots.push_back(i);
  }
  const auto place_of = [&](int64_t tree, int64_t name) {
    const auto found = places.find({tree, name});
    if (found == places.end()) fail("tree {} has no node {}", tree, name);
    return found->second;
  };
  const std::vector<std::string> modes = columns.checked(n.texts("nodes_modes"), "nodes_modes");
  const Ints if_true = columns.integers("nodes_truenodeids");
  const Ints if_false = columns.integers("nodes_falsenodeids");
  for (size_t i = 0; i < columns.rows; ++i) {
    Forest::Node& node = nodes[i];
    node.test = test_named(modes[i]);
    if (node.test == Forest::Test::Leaf) continue;
    node.if_true = place_of(trees[i], if_true[i]);
    node.if_false = place_of(trees[i], if_false[i]);
  }
  const Ints voted = n.integers(prefix + "_ids");
  const Columns votes{n, voted.size()};
  const Ints vote_trees = votes.integers(prefix + "_treeids");
  const Ints vote_nodes = votes.integers(prefix + "_nodeids");
  const std::vector<double> weights = votes.reals(prefix + "_weights");
  for (size_t i = 0; i < voted.size(); ++i)
    nodes[place_of(vote_trees[i], vote_nodes[i])].votes.push_back({voted[i], weights[i]});
  using Aggregate = Forest::Aggregate;
  const Aggregate aggregate =
      std::array{Aggregate::Sum, Aggregate::Average, Aggregate::Min,
                 Aggregate::Max}[n.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  const Term scores = forest_scores(n, Forest(nodes, std::move(roots), targets, aggregate));
  const std::vector<double> base = numbers(n, "base_values");
  return base.empty() ? scores : scores + n.shaped(n.constant(flat_tensor(base)), {targets}, "base_values");
}

Terms tree_ensemble_regressor(const Node& n) {
  return {
      transformed(numbered_forest_scores(n, "target", n.integer("n_targets")), transform_of(n)).cast(DType::Float32)};
}

Terms tree_ensemble_classifier(const Node& n) {
  const Term labels = labels_of(n, "classlabels_int64s");
  const int64_t classes = labels.count().constant();
  const Ints voted = n.integers("class_ids");
  if (classes != 2 || std::any_of(voted.begin(), voted.end(), [](int64_t id) { return id != 0; })) {
    if (classes == 2 && std::count(voted.begin(), voted.end(), 0) == 0) {
      fail("of two classes its trees score only class 1, which has no agreed meaning; they must score class 0");
    }
    const Term scores = numbered_forest_scores(n, "class", classes);
    return classified(n, labels, scores, scores);
  }
  // Exporters write one score for two classes, under class 0. It is the second one's probability, or its margin.
  const Term score = numbered_forest_scores(n, "class", 1);
  const std::vector<double> weights = numbers(n, "class_weights");
  const bool is_probability = (transform_of(n) == Transform::None || transform_of(n) == Transform::Probit) &&
                              std::all_of(weights.begin(), weights.end(), [](double weight) { return weight >= 0; });
  // Ties are common, and the sum must first lose the error of the weights' rounding to show them.
  const Term rounded = score.cast(DType::Float32);
  const Term scores = is_probability ? concat({1 - rounded, rounded}, 1) : both_sides(score);
  return classified(n, labels, scores, scores);
}

constexpr Operator kTreesOperators[] = {
    {"TreeEnsemble", 5, tree_ensemble, kClassicalDomain},
    {"TreeEnsembleClassifier", 1, tree_ensemble_classifier, kClassicalDomain},
    {"TreeEnsembleRegressor", 1, tree_ensemble_regressor, kClassicalDomain},
};

}  // namespace

std::span<const Operator> trees_operators() { return kTreesOperators; }

}  // namespace ranvier::onnx
