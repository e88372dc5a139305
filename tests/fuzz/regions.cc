// Random branches and loops.
#include "fuzz/generator.h"

namespace ranvier::test {

using ir::Fn;

struct Generator::LoopPlan {
  enum class Kind : uint8_t { SameShape, AnyShape, Cache, List, Unchanged };
  enum class Ending : uint8_t { Limit, Counter, Data };

  struct Carried {
    Kind kind;
    Item initial;
    int64_t axis;       // that a cache or a list's items grow along
    bool twin = false;  // of the first
  };

  uint64_t seed = 0;
  Ending ending = Ending::Limit;
  ir::Value* bound = nullptr;  // of the counter, which is carried last
  Item rows;                   // if set, each turn reads one
  std::vector<Carried> carried;
  std::vector<Item> stacked;  // each has the type of a row
};

Generator Generator::inner(uint64_t seed) const {
  Generator generator(b_, seed, pool_);
  generator.turns_ = turns_;
  generator.depth_ = depth_ + 1;
  generator.may_fail_ = may_fail_;
  return generator;
}

ir::Value* Generator::condition() {
  if (random_.chance(0.4)) return b_.map(Fn::Less, {b_.size(1), b_.size(small_size())});
  return b_.cast(b_.map(Fn::Mod, {total(pick()), b_.size(3)}), DType::Bool);
}

void Generator::branch() {
  const Item model = pick();
  const bool same_shape = random_.chance(0.5);
  const bool boxes = same_shape && random_.chance(0.2);
  const auto side = [&](uint64_t seed, bool flattens) -> std::function<ir::Values()> {
    return [=, this] {
      Generator g = inner(seed);
      g.grow(static_cast<int>(g.random_.integer(0, 3)));
      ir::Values results;
      for (int i = 0; i < 2; ++i) {
        const Item item = g.with_rank(g.tamed(g.pick()), model->rank());
        results.push_back(g.fitted(item, model->dtype(), same_shape ? model->shape() : item->shape()).value);
      }
      if (flattens) results[0] = b_.reshape(results[0], {ranvier::product(model->shape())});
      return results;
    };
  };
  const auto seed = static_cast<uint64_t>(random_.integer(0, INT32_MAX));
  ir::Values results = b_.branch(condition(), side(seed, false), side(seed + 1, boxes));
  if (boxes) results[0] = b_.add(ir::Unbox{model->type}, {b_.add(ir::Box{}, {results[0]})});
  for (ir::Value* result : results) pool_.push_back({result, std::max(kLongest, model.longest), kLargest});
}

// An operation that is valid only for some sizes, in a branch that is taken only for those.
Item Generator::guarded() {
  const Item x = pick(1);
  const int64_t axis = axis_of(x);
  const Dim size = x->dim(axis);
  const int64_t index = random_.integer(1, 3);
  const bool reshapes = random_.chance(0.5);
  const Dim valid = reshapes ? equal(size, index) : less(index, size);
  const std::function<ir::Values()> risky = [&]() -> ir::Values {
    if (reshapes) b_.require(valid, "the size is {}", {size});
    return {reshapes ? b_.map(Fn::Neg, {b_.reshape(x.value, with_size(x->shape(), axis, index))})
                     : b_.add(ir::Gather{axis}, {x.value, b_.sizes({index})})};
  };
  if (may_fail_ && random_.chance(0.7)) return x.with(risky()[0]);
  return x.with(b_.branch(b_.cast(b_.size(valid), DType::Bool), risky, [&] { return ir::Values{x.value}; })[0]);
}

void Generator::loop() {
  using Kind = LoopPlan::Kind;
  using Ending = LoopPlan::Ending;
  LoopPlan plan{static_cast<uint64_t>(random_.integer(0, INT32_MAX)), static_cast<Ending>(random_.integer(0, 2))};
  Dim limit = small_size();
  if (random_.chance(0.5)) {
    plan.rows = pick(1);
    if (plan.rows.longest > 6) plan.rows = cropped(plan.rows, 5);
    limit = plan.rows->dim(0);
    // Builder refuses a body that can never be valid, and leaves that case to its caller.
    if (limit == 0) plan.rows = plan.rows.with(b_.zeros(plan.rows->dtype(), with_size(plan.rows->shape(), 0, 1)));
  }
  ir::Values initial;
  for (int64_t more = random_.integer(1, 3); more > 0; --more) {
    const Item item = pick(1);
    plan.carried.push_back({static_cast<Kind>(random_.integer(0, 4)), item, axis_of(item)});
    // Twins can change places, or take one value.
    if (plan.carried.size() > 1 && random_.chance(0.3)) {
      plan.carried.back() = plan.carried.front();
      plan.carried.back().twin = true;
    }
    ir::Value* first = plan.carried.back().initial.value;
    initial.push_back(plan.carried.back().kind == Kind::List ? b_.add(ir::ListMake{}, {first}) : first);
  }
  for (int64_t more = random_.integer(0, 2); more > 0; --more) {
    plan.stacked.push_back(random_.chance(0.4) ? plan.carried.back().initial : pick());
  }
  ir::Value* enter = random_.chance(0.2) ? condition() : nullptr;
  if (plan.ending == Ending::Counter) {
    initial.push_back(b_.integer(random_.pick({DType::Int32, DType::Int64}), 0));
    // The bound is a size, or data that only happens to be one.
    plan.bound =
        random_.chance(0.5) ? b_.size(limit) : b_.map(Fn::Min, {b_.map(Fn::Abs, {total(pick())}), b_.size(limit)});
    plan.bound = b_.cast(plan.bound, random_.pick({DType::Float32, DType::Int64}));
    enter = b_.map(Fn::Less, {b_.cast(initial.back(), plan.bound->dtype()), plan.bound});
    limit = INT64_MAX;
  }

  const ir::Values results = b_.loop(limit, enter, initial, [&](Dim turn, const ir::Values& carried) {
    return inner(plan.seed).turn_of(plan, turn, carried);
  });
  for (size_t i = 0; i < plan.carried.size(); ++i) {
    const auto& [kind, item, axis, twin] = plan.carried[i];
    ir::Value* result = kind == Kind::List ? b_.add(ir::ListConcat{axis}, {results[i]}) : results[i];
    pool_.push_back(tamed({result, kind == Kind::AnyShape ? kLongest : item.longest + 12, kLargest}));
  }
  for (size_t i = 0; i < plan.stacked.size(); ++i) {
    ir::Value* rows = results[initial.size() + i];
    if (random_.chance(0.4)) rows = b_.slice(rows, 0, max(rows->dim(0) - 1, 0), min(rows->dim(0), 1));
    pool_.push_back(tamed({rows, std::max<int64_t>(plan.stacked[i].longest, 6), kLargest}));
  }
  if (plan.ending == Ending::Counter && random_.chance(0.2)) pool_.push_back({results[initial.size() - 1], 1, 6});
}

Turn Generator::turn_of(const LoopPlan& plan, Dim turn, const ir::Values& carried) {
  using Kind = LoopPlan::Kind;
  turns_.push_back(turn);
  for (size_t i = 0; i < plan.carried.size(); ++i) {
    const auto& [kind, item, axis, twin] = plan.carried[i];
    ir::Value* value = kind == Kind::List ? b_.add(ir::ListAt{}, {carried[i], b_.size(-1)}) : carried[i];
    pool_.push_back({value, kind == Kind::Cache ? item.longest + 12 : std::max(item.longest, kLongest), kLargest});
  }
  if (plan.rows.value != nullptr) {
    ir::Value* position = plan.bound != nullptr ? carried.back() : b_.size(random_.chance(0.7) ? turn : -1 - turn);
    pool_.push_back(plan.rows.with(b_.add(ir::Gather{0}, {plan.rows.value, position})));
  }
  grow(static_cast<int>(random_.integer(0, 4)));

  Turn next;
  for (size_t i = 0; i < plan.carried.size(); ++i) {
    const auto& [kind, item, axis, twin] = plan.carried[i];
    const Item source = with_rank(tamed(pick()), item->rank());
    Shape shape = kind == Kind::AnyShape ? source->shape() : item->shape();
    if (kind == Kind::Cache || kind == Kind::List) shape[axis] = random_.chance(0.6) ? 1 : min(source->dim(axis), 2);
    ir::Value* value = fitted(source, item->dtype(), shape).value;
    if (kind == Kind::Cache) value = b_.concat({carried[i], value}, axis);
    if (kind == Kind::List) value = b_.add(ir::ListInsert{}, {carried[i], value});
    next.carried.push_back(kind == Kind::Unchanged ? carried[i] : value);
    if (twin && random_.chance(0.6)) {
      if (random_.chance(0.5))
        std::swap(next.carried.front(), next.carried.back());
      else
        next.carried.back() = random_.chance(0.5) ? carried.front() : next.carried.front();
    }
    if (kind != Kind::List && random_.chance(0.5))
      pool_.push_back({next.carried.back(), item.longest + kLongest, kLargest});
  }
  for (const Item& row : plan.stacked) next.stacked.push_back(fitted(pick(), row->dtype(), row->shape()).value);
  if (plan.ending == LoopPlan::Ending::Data) next.condition = condition();
  if (plan.ending == LoopPlan::Ending::Counter) {
    next.carried.push_back(b_.map(Fn::Add, {carried.back(), b_.integer(carried.back()->dtype(), 1)}));
    next.condition = b_.map(Fn::Less, {b_.cast(next.carried.back(), plan.bound->dtype()), plan.bound});
  }
  return next;
}

}  // namespace ranvier::test
