#include <algorithm>

#include "base/error.h"
#include "builder/state.h"
#include "ir/infer.h"

namespace ranvier {
namespace {

using namespace ir;

// No loop gets this far, and it leaves room to do arithmetic on the turn.
constexpr int64_t kLastTurn = int64_t{1} << 48;

// Each try at a body builds the loops inside it again, which takes exponential time. So loops that lie deeper than
// this do not try whether their carried sizes hold.
constexpr int kDeepestHopefulLoop = 5;

template <class Action>
class OnExit {
 public:
  explicit OnExit(Action action) : action_(std::move(action)) {}
  OnExit(const OnExit&) = delete;
  OnExit& operator=(const OnExit&) = delete;
  ~OnExit() { action_(); }

 private:
  Action action_;
};

bool is_boxed(const Type& type) { return type.kind == Type::Kind::Boxed; }

Value* as_condition(Builder& b, Value* condition) {
  if (condition == nullptr) return b.integer(DType::Bool, 1);
  if (is_boxed(condition->type)) return b.add(Unbox{Type::tensor(DType::Bool, {})}, {condition});
  if (!condition->type.is_tensor() || condition->dtype() != DType::Bool) {
    fail("the condition must be one bool, but it is {}", to_string(condition->type));
  }
  const Dim count = product(condition->shape());
  b.require(equal(count, 1), "the condition must be one bool, but it has {} elements", {count});
  return b.reshape(condition, {});
}

Value* box_if(Builder& b, Value* value, const Type& wanted) { return is_boxed(wanted) ? b.add(Box{}, {value}) : value; }

// With no rows there is no rank either, and the stack is an empty vector.
Value* stack_of(Builder& b, Value* rows, DType dtype) {
  const auto joined = [&] { return Values{b.add(ListConcat{0, true}, {rows})}; };
  if (dtype == DType::Undefined) return joined()[0];
  Value* has_rows = b.map(Fn::Less, {b.size(0), b.add(ListLength{}, {rows})});
  return b.branch(has_rows, joined, [&] { return Values{b.zeros(dtype, {0})}; })[0];
}

// Stacked values of unknown rank are collected in a list that the loop carries, and joined afterwards.
Values loop_with_lists(Builder& b, Dim limit, Value* condition, Values initial, const Values& stacked,
                       const std::function<Turn(Dim, const Values&)>& body) {
  const auto carried = std::ssize(initial);
  std::vector<DType> dtypes;
  for (const Value* row : stacked) initial.push_back(b.add(ListMake{dtypes.emplace_back(row->dtype())}, {}));
  Values results = b.loop(limit, condition, initial, [&](Dim turn, const Values& state) {
    Turn next = body(turn, {state.begin(), state.begin() + carried});
    for (Value* row : next.stacked) next.carried.push_back(b.add(ListInsert{}, {state[next.carried.size()], row}));
    next.stacked.clear();
    return next;
  });
  for (size_t i = carried; i < results.size(); ++i) results[i] = stack_of(b, results[i], dtypes[i - carried]);
  return results;
}

}  // namespace

Values Builder::loop(Dim limit, Value* condition, const Values& initial,
                     const std::function<Turn(Dim, const Values&)>& body) {
  limit = max(limit, 0);
  condition = as_condition(*this, condition);
  const auto run_body = [&](Dim turn, const Values& carried) {
    const OriginPtr loop_origin = origin();
    Turn next = body(turn, carried);
    set_origin(loop_origin);
    if (next.carried.size() != initial.size()) {
      fail("the loop carries {} values, but its body gives {}", initial.size(), next.carried.size());
    }
    return next;
  };

  if (limit == 1 && uniform_value(condition) == 1) {
    ++state_->scopes.back().inlined_loops;
    const OnExit leave([&] { --state_->scopes.back().inlined_loops; });
    Turn only = run_body(0, initial);
    for (Value* row : only.stacked) {
      only.carried.push_back(row->type.is_tensor() ? unsqueeze(row, 0)
                                                   : add(ListConcat{0, true}, {add(ListMake{row->dtype()}, {row})}));
    }
    return only.carried;
  }

  std::vector<Type> assumed;
  const auto is_loop = [](const State::Scope& scope) { return !scope.graph->symbols.empty(); };
  const bool hopeful = std::count_if(state_->scopes.begin() + 1, state_->scopes.end(), is_loop) < kDeepestHopefulLoop;
  for (const Value* value : initial) {
    Type& type = assumed.emplace_back(value->type);
    if (!hopeful && type.is_tensor()) std::ranges::fill(type.shape, Dim::unknown());
  }
  auto node = std::make_unique<Node>(Loop{limit});
  while (node->regions.empty()) {
    auto region = std::make_unique<Graph>();
    const Range turns{0, std::clamp<int64_t>(limit.range().high - 1, 1, kLastTurn)};
    region->symbols = {module().symbols->symbol("turn", turns)};
    Values carried;
    for (const Type& type : assumed)
      carried.push_back(region->add_parameter(state_->with_symbols(type, "n", region->symbols)));

    Turn next;
    bool settled = true;
    {
      const State::Inside inside(*state_, *region);
      next = run_body(region->symbols[0], carried);
      region->results = {as_condition(*this, next.condition)};
      for (size_t i = 0; i < carried.size(); ++i) {
        const Type wider = join(assumed[i], next.carried[i]->type);
        settled &= wider == assumed[i];
        assumed[i] = wider;
        region->results.push_back(box_if(*this, next.carried[i], wider));
      }
    }
    if (std::ranges::any_of(next.stacked, [](const Value* row) { return !row->type.is_tensor(); })) {
      return loop_with_lists(*this, limit, condition, initial, next.stacked, body);
    }
    region->results.insert(region->results.end(), next.stacked.begin(), next.stacked.end());
    if (settled) node->regions.push_back(std::move(region));
  }

  node->inputs = {condition};
  for (size_t i = 0; i < initial.size(); ++i) node->inputs.push_back(box_if(*this, initial[i], assumed[i]));
  const Inference inference = infer(*node);
  return outputs_of(state_->insert(std::move(node), inference.types));
}

Values Builder::branch(Value* condition, const std::function<Values()>& if_true,
                       const std::function<Values()>& if_false) {
  condition = as_condition(*this, condition);
  if (const std::optional<double> known = uniform_value(condition)) {
    const OriginPtr branch_origin = origin();
    Values results = *known != 0 ? if_true() : if_false();
    set_origin(branch_origin);
    return results;
  }

  auto node = std::make_unique<Node>(If{});
  node->inputs = {condition};
  for (const auto* make : {&if_true, &if_false}) {
    Graph& region = *node->regions.emplace_back(std::make_unique<Graph>());
    try {
      const State::Inside inside(*state_, region);
      region.results = (*make)();
    } catch (const ShapeError& error) {
      if (!node->regions[0]->failure.empty()) throw;
      region.nodes.clear();
      region.failure = error.what();
    }
  }
  const Inference inference = infer(*node);
  return outputs_of(state_->insert(std::move(node), inference.types));
}

void Builder::before_loop(const std::function<void()>& make) {
  if (state_->scopes.back().inlined_loops > 0) return make();
  State::Scope body = std::move(state_->scopes.back());
  state_->scopes.pop_back();
  const OnExit reenter([&] { state_->scopes.push_back(std::move(body)); });
  make();
}

}  // namespace ranvier
