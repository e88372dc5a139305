// TensorRT wants a loop's length before it starts, where exporters write "for ever, while the counter is less than n".
#include <algorithm>
#include <cmath>

#include "base/numeric.h"
#include "shape/expr.h"
#include "tools/tensorrt/tensorrt.h"

namespace ranvier::tools::tensorrt {
namespace {

constexpr int64_t kShortLoop = 8;
// For a loop that would otherwise be refused.
constexpr int64_t kMostUnrolledNodes = 20'000;

Graph* body_of(const Facts& facts, const Node& node) {
  Graph* body = is(node, "Loop") ? subgraph(node, "body") : nullptr;
  const bool is_known = body && body->inputs.size() == node.inputs.size() && body->inputs.size() >= 2 &&
                        facts.tensor(body->inputs[0].name);
  return is_known ? body : nullptr;
}

bool is_true(const Facts& facts, const std::string& condition) {
  return condition.empty() || facts.element(condition) == Dim(1);
}

// TensorRT takes a count from INT32_MAX up for none.
bool has_limit(const Facts& facts, const Node& loop) {
  return !loop.inputs[0].empty() && facts.element(loop.inputs[0]).value_or(0).range().low < INT32_MAX;
}

// A condition that holds while `turn + offset` is less than a tensor from outside the loop, or than 0 without one.
struct Bound {
  std::string tensor;
  int64_t offset = 0;

  bool operator==(const Bound&) const = default;
};

class BoundFinder {
 public:
  // `turn` is -1 for the condition on which the loop is entered.
  BoundFinder(const Rewriter& r, Dim turn) : r_(r), turn_(turn) {}

  // Adds bounds that together mean the same as `condition`, or says that it cannot.
  bool collect(const std::string& condition, std::vector<Bound>& bounds) const {
    if (is_true(r_.facts(), condition)) return true;
    const Node* node = r_.maker(condition);
    if (node == nullptr) return false;
    if (is_any(*node, {"Identity", "Squeeze", "Unsqueeze"})) return collect(node->inputs[0], bounds);
    if (is(*node, "And")) return collect(node->inputs[0], bounds) && collect(node->inputs[1], bounds);
    const bool is_negated = is(*node, "Not");
    if (is_negated) node = r_.maker(node->inputs[0]);
    if (node == nullptr || !is_any(*node, {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"})) return false;
    const size_t counter = node->op_type.starts_with("Less") != is_negated ? 0 : 1;
    return compare(node->inputs[counter], node->inputs[1 - counter], node->op_type.ends_with("Equal") != is_negated,
                   bounds);
  }

 private:
  bool compare(const std::string& counter, std::string limit, bool or_equal, std::vector<Bound>& bounds) const {
    const std::optional<Dim> count = r_.facts().element(counter);
    if (!count || !(*count - turn_).is_constant()) return false;
    const int64_t offset = (*count - turn_).constant() - (or_equal ? 1 : 0);
    if (const std::optional<Dim> fixed = r_.facts().element(limit); fixed && fixed->is_constant()) {
      // A bound that no loop reaches is none.
      if (fixed->constant() < INT32_MAX)
        bounds.push_back({"", offset - std::max<int64_t>(fixed->constant(), INT32_MIN)});
      return true;
    }
    const auto is_whole = [&](const std::string& name) {
      return r_.facts().tensor(name) && is_signed_integer(r_.facts().tensor(name)->dtype());
    };
    for (const Node* cast; (cast = r_.maker(limit, "Cast")) && is_whole(cast->inputs[0]) &&
                           bits_of(r_.facts().tensor(limit)->dtype()) >= 32;) {
      limit = cast->inputs[0];
    }
    if (!is_whole(limit) || !r_.is_visible(limit) || product(r_.facts().tensor(limit)->shape()) != 1) return false;
    bounds.push_back({limit, offset});
    return true;
  }

  const Rewriter& r_;
  Dim turn_;
};

// The turns that a loop with this bound alone runs, if that is at least 1.
std::string turns_within(Rewriter& r, const Bound& bound) {
  if (bound.tensor.empty()) return r.index(1 - bound.offset);
  std::string count = r.cast(bound.tensor, DType::Int64);
  if (r.facts().tensor(bound.tensor)->rank() > 0) count = r.add("Reshape", {count, r.indices({})});
  return bound.offset == 1 ? count : r.add("Add", {count, r.index(1 - bound.offset)});
}

// Min and Max take integers only from opset 12.
std::string extreme(Rewriter& r, const char* op_type, const std::string& a, const std::string& b) {
  if (r.opset() >= 12) return r.add(op_type, {a, b});
  return r.add("Where", {r.add(std::string_view(op_type) == "Min" ? "Less" : "Greater", {a, b}), a, b});
}

std::string stack(Rewriter& r, const Names& rows) {
  Names parts;
  for (const std::string& row : rows) parts.push_back(r.unsqueeze(row, 0));
  return r.add("Concat", parts, {integer_attribute("axis", 0)});
}

}  // namespace

bool is_counted(const Facts& facts, const Node& loop) {
  const Graph* body = body_of(facts, loop);
  return body && has_limit(facts, loop) && is_true(facts, loop.inputs[1]) && is_true(facts, body->outputs[0].name);
}

const Port* changing_state(const Facts& facts, const Node& loop) {
  const Graph* body = body_of(facts, loop);
  for (size_t i = 2; body && i < body->inputs.size(); ++i) {
    const ir::Value* before = facts.tensor(body->inputs[i].name);
    const ir::Value* after = facts.tensor(body->outputs[i - 1].name);
    if (before == nullptr || after == nullptr) continue;
    // Sizes that only might differ, as when two inputs each have a batch size, are not held against it.
    const auto may_hold = [](Dim a, Dim b) { return equal(a, b) != 0 && (a == b || !is_kind(b, Expr::Kind::Sum)); };
    if (!std::ranges::equal(before->shape(), after->shape(), may_hold)) return &body->inputs[i];
  }
  return nullptr;
}

bool count_from_turn(Rewriter& r, Node& node) {
  Graph* body = body_of(r.facts(), node);
  if (body == nullptr || r.opset() < 7) return false;
  Document& document = r.document();
  std::vector<Node> added;
  const auto add = [&](const char* op_type, Names inputs, std::vector<Attribute> attributes = {}) {
    return added.emplace_back(make_node(op_type, std::move(inputs), document.fresh(op_type), std::move(attributes)))
        .outputs[0];
  };
  for (size_t i = 2; i < node.inputs.size(); ++i) {
    const std::string counter = body->inputs[i].name;
    const Tensor* start = r.constant(node.inputs[i]);
    const Node* next = r.maker(r.source_of(body->outputs[i - 1].name), "Add");
    if (start == nullptr || start->count() != 1 || !is_signed_integer(start->dtype) || next == nullptr ||
        r.facts().tensor(counter) == nullptr || r.facts().tensor(counter)->rank() != start->rank() ||
        r.facts().tensor(body->inputs[0].name)->rank() > start->rank() ||
        std::ranges::count(next->inputs, counter) != 1 ||
        r.facts().element(next->inputs[next->inputs[0] == counter ? 1 : 0]) != Dim(1)) {
      continue;
    }
    const std::string first = document.fresh("const");
    body->initializers.push_back({first, *start});
    const std::string turn =
        add("Cast", {body->inputs[0].name}, {integer_attribute("to", static_cast<int64_t>(start->dtype))});
    added.push_back(make_node("Add", {turn, first}, counter));
    body->inputs[i].name = document.fresh(counter);
  }
  body->nodes.insert(body->nodes.begin(), added.begin(), added.end());
  return !added.empty();
}

bool give_trip_count(Rewriter& r, Node& node) {
  Graph* body = body_of(r.facts(), node);
  const std::optional<Dim> turn = body ? r.facts().element(body->inputs[0].name) : std::nullopt;
  std::vector<Bound> bounds;
  if (!turn || !turn->is_symbol() || !BoundFinder(r, *turn).collect(body->outputs[0].name, bounds) || bounds.empty())
    return false;

  // Exporters enter the loop on the same test, a turn earlier, and then it needs no separate mention.
  std::vector<Bound> entry;
  const bool is_entry_known = BoundFinder(r, -1).collect(node.inputs[1], entry);
  const auto is_implied = [&](const Bound& bound) {
    return std::ranges::count(entry, bound) > 0 || (bound.tensor.empty() && bound.offset <= 0);
  };
  const bool is_same_test =
      is_entry_known && std::ranges::all_of(bounds, is_implied) &&
      std::ranges::all_of(entry, [&](const Bound& bound) { return std::ranges::count(bounds, bound) > 0; });
  const size_t terms = bounds.size() + (has_limit(r.facts(), node) ? 1 : 0) + (is_same_test ? 0 : 1);
  if (terms > 1 && r.opset() < 9) return false;

  std::string count = turns_within(r, bounds[0]);
  for (size_t i = 1; i < bounds.size(); ++i) count = extreme(r, "Min", count, turns_within(r, bounds[i]));
  if (!is_same_test) count = extreme(r, "Max", count, r.index(1));
  if (has_limit(r.facts(), node)) count = extreme(r, "Min", count, node.inputs[0]);
  if (!is_same_test && !is_true(r.facts(), node.inputs[1])) count = r.add("Where", {node.inputs[1], count, r.index(0)});
  node.inputs[0] = count;
  node.inputs[1] = r.add(Tensor::of<bool>({}, {true}));

  Port& condition = body->outputs[0];
  condition = body->inputs[1];
  condition.name = r.document().fresh("condition");
  body->nodes.push_back(make_node("Identity", {body->inputs[1].name}, condition.name));
  const bool is_fixed = terms == 1 && bounds[0].tensor.empty();
  r.report(is_fixed ? fmt::format("its condition became a trip count of {}", 1 - bounds[0].offset)
                    : "its condition became a trip count");
  return true;
}

bool unroll(Rewriter& r, Node& node, const Release& release) {
  const std::optional<Dim> turns = is_counted(r.facts(), node) ? r.facts().element(node.inputs[0]) : std::nullopt;
  if (!turns || !turns->is_constant() || turns->constant() < 1) return false;
  const Graph& body = *subgraph(node, "body");
  const bool is_refused = !release.supports("Loop") || changing_state(r.facts(), node) != nullptr;
  if ((turns->constant() > kShortLoop && !is_refused) ||
      turns->constant() * (count_nodes(body) + 1) > kMostUnrolledNodes)
    return false;

  // The body's constants are shared by all its copies.
  Graph pattern = body;
  r.splice({.initializers = std::exchange(pattern.initializers, {})});
  subgraph(node, "body")->initializers.clear();
  const auto scalar = [&](size_t parameter, DType dtype, int64_t value) {
    Tensor tensor = Tensor::allocate(dtype, Extents::filled(r.facts().tensor(body.inputs[parameter].name)->rank(), 1));
    set_integer_element(tensor, 0, value);
    return r.add(tensor);
  };
  Names state(node.inputs.begin() + 2, node.inputs.end());
  std::vector<Names> stacks(body.outputs.size() - 1 - state.size());
  for (int64_t turn = 0; turn < turns->constant(); ++turn) {
    Graph copy = fresh_copy(r.document(), pattern);
    Names arguments{scalar(0, DType::Int64, turn), scalar(1, DType::Bool, 1)};
    arguments.insert(arguments.end(), state.begin(), state.end());
    for (size_t i = 0; i < arguments.size(); ++i) r.add(make_node("Identity", {arguments[i]}, copy.inputs[i].name));
    for (size_t i = 0; i < state.size(); ++i) state[i] = copy.outputs[1 + i].name;
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(copy.outputs[1 + state.size() + i].name);
    r.splice(std::move(copy));
  }
  for (const Names& rows : stacks) state.push_back(stack(r, rows));
  for (size_t i = 0; i < state.size(); ++i) r.replace(node, i, state[i]);
  r.report(fmt::format("its {} turns were unrolled", turns->constant()));
  return true;
}

}  // namespace ranvier::tools::tensorrt
