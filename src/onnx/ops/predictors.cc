// The linear models and tree ensembles of ai.onnx.ml.
#include <cmath>
#include <map>

#include "onnx/ops/callback.h"
#include "onnx/ops/family.h"
#include "onnx/ops/forest.h"

namespace ranvier::onnx {
namespace {

enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero };

Transform transform_of(const Node& n) {
  return static_cast<Transform>(n.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"}));
}

Term transformed(Term scores, Transform transform) {
  if (transform == Transform::None) return scores;
  if (transform == Transform::Logistic) return map(Fn::Sigmoid, scores);
  if (transform == Transform::Softmax) return make(ir::Softmax{1}, {scores});
  const Term counts = map(Fn::Abs, scores) > 1e-7;
  return where(counts, make(ir::Softmax{1}, {where(counts, scores, scores.like(-INFINITY))}), scores.like(0));
}

Term linear_scores(const Node& n) {
  const Term x = n.input(0, 1, 2).with_rank(2).cast(DType::Float32);
  const Term weights = n.constant(flat_tensor(n.reals("coefficients")));
  const std::vector<float> intercepts = n.reals("intercepts");
  const Dim targets = intercepts.empty() ? floor_div(weights.count(), max(x.dim(1), 1)) : Dim(std::ssize(intercepts));
  const Term y = matmul(x, weights.reshape({targets, floor_div(weights.count(), max(targets, 1))}).transpose({1, 0}));
  return intercepts.empty() ? y : y + n.constant(flat_tensor(intercepts));
}

Terms linear_regressor(const Node& n) { return {transformed(linear_scores(n), transform_of(n))}; }

// The best class of each row, and the transformed scores.
Terms classify(const Node& n, Term scores, const char* integer_labels) {
  const std::vector<std::string> names = n.texts("classlabels_strings");
  const Term labels = names.empty() ? n.constant(flat_tensor(n.integers(integer_labels))) : n.strings(names);
  scores = n.shaped(scores, {scores.dim(0), labels.count()}, "with one score for each class, the result");
  return {labels.gather(0, make(ir::ArgReduce{1}, {scores}).squeeze(1)),
          transformed(scores, transform_of(n)).cast(DType::Float32)};
}

Terms linear_classifier(const Node& n) { return classify(n, linear_scores(n), "classlabels_ints"); }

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
Forest forest_of(const Node& n, const char* thresholds_name) {
  const Ints features = n.integers("nodes_featureids");
  const Columns columns{n, features.size()};
  const std::vector<double> thresholds = columns.reals(thresholds_name);
  const char* nan_name = "nodes_missing_value_tracks_true";
  const Ints nan_is_true = n.integers(nan_name, {}).empty() ? Ints(features.size()) : columns.integers(nan_name);
  Forest forest;
  for (size_t i = 0; i < features.size(); ++i) {
    forest.nodes.push_back({.nan_is_true = nan_is_true[i] != 0, .feature = features[i], .threshold = thresholds[i]});
  }
  return forest;
}

// float64 [rows, targets]
Term forest_scores(const Node& n, Forest forest) {
  const Term x = n.input(0, 1, 2).with_rank(2).cast(DType::Float64);
  const int64_t features = forest.check();
  n.require(less_equal(features, x.dim(1)), "its trees read {} features, but the input has {}", {features, x.dim(1)});
  const Shape shape{x.dim(0), forest.targets};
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
  Forest forest = forest_of(n, "nodes_splits");
  const Columns columns{n, forest.nodes.size()};
  const std::vector<double> modes = columns.reals("nodes_modes");
  const std::vector<double> members = numbers(n, "membership_values");
  const auto children = [&](const std::string& side) {
    Ints nodes = columns.integers("nodes_" + side + "nodeids");
    const Ints is_leaf = columns.integers("nodes_" + side + "leafs");
    for (size_t i = 0; i < nodes.size(); ++i)
      nodes[i] =
          std::clamp<int64_t>(nodes[i], -1, INT32_MAX) + (is_leaf[i] != 0 && nodes[i] >= 0 ? std::ssize(nodes) : 0);
    return nodes;
  };
  const Ints if_true = children("true");
  const Ints if_false = children("false");
  auto member = members.begin();
  for (size_t i = 0; i < columns.rows; ++i) {
    Forest::Node& node = forest.nodes[i];
    if (!(modes[i] >= 0 && modes[i] <= 6)) fail("'nodes_modes' holds {}, which is no mode", modes[i]);
    node.test = static_cast<Forest::Test>(modes[i]);
    node.if_true = if_true[i];
    node.if_false = if_false[i];
    // NaN ends each set.
    while (node.test == Forest::Test::Member && member != members.end() && !std::isnan(*member++))
      node.members.push_back(member[-1]);
  }
  const Ints targets = n.integers("leaf_targetids");
  const std::vector<double> weights = Columns{n, targets.size()}.reals("leaf_weights");
  for (size_t i = 0; i < targets.size(); ++i) forest.nodes.push_back({.votes = {{targets[i], weights[i]}}});
  forest.roots = n.integers("tree_roots");
  forest.targets = n.integer("n_targets");
  forest.aggregate = static_cast<Forest::Aggregate>(option(n, "aggregate_function", 1, 3));
  const auto transform = static_cast<Transform>(option(n, "post_transform", 0, 3));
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
  Forest forest = forest_of(n, "nodes_values");
  const Columns columns{n, forest.nodes.size()};
  const Ints trees = columns.integers("nodes_treeids");
  const Ints names = columns.integers("nodes_nodeids");
  std::map<std::pair<int64_t, int64_t>, int64_t> places;
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    places[{trees[i], names[i]}] = i;
    if (i == 0 || trees[i] != trees[i - 1]) forest.roots.push_back(i);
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
    Forest::Node& node = forest.nodes[i];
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
    forest.nodes[place_of(vote_trees[i], vote_nodes[i])].votes.push_back({voted[i], weights[i]});
  forest.targets = targets;
  using Aggregate = Forest::Aggregate;
  forest.aggregate = std::array{Aggregate::Sum, Aggregate::Average, Aggregate::Min,
                                Aggregate::Max}[n.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  const Term scores = forest_scores(n, std::move(forest));
  const std::vector<double> base = numbers(n, "base_values");
  return base.empty() ? scores : scores + n.shaped(n.constant(flat_tensor(base)), {targets}, "base_values");
}

Terms tree_ensemble_regressor(const Node& n) {
  return {
      transformed(numbered_forest_scores(n, "target", n.integer("n_targets")), transform_of(n)).cast(DType::Float32)};
}

Terms tree_ensemble_classifier(const Node& n) {
  const int64_t classes = std::ssize(n.texts("classlabels_strings")) + std::ssize(n.integers("classlabels_int64s", {}));
  const Ints voted = n.integers("class_ids");
  // ONNX does not say what the other class then scores, and runtimes differ.
  if (classes == 2 && std::adjacent_find(voted.begin(), voted.end(), std::not_equal_to()) == voted.end()) {
    fail("trees that score only one of two classes are not supported");
  }
  return classify(n, numbered_forest_scores(n, "class", classes), "classlabels_int64s");
}

constexpr Operator kOperators[] = {
    {"LinearClassifier", 1, linear_classifier, kClassicalDomain},
    {"LinearRegressor", 1, linear_regressor, kClassicalDomain},
    {"TreeEnsemble", 5, tree_ensemble, kClassicalDomain},
    {"TreeEnsembleClassifier", 1, tree_ensemble_classifier, kClassicalDomain},
    {"TreeEnsembleRegressor", 1, tree_ensemble_regressor, kClassicalDomain},
};

}  // namespace

std::span<const Operator> predictors_operators() { return kOperators; }

}  // namespace ranvier::onnx
