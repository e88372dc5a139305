// Loops, branches and opaque operations.
#include <unordered_map>
#include <unordered_set>

#include "ir/opaque.h"
#include "ir/rules/rule.h"

namespace ranvier::ir::rules {
namespace {

// The types of a region's results from `first` on, as they look from outside it.
std::vector<Type> outer_types(const Graph& region, size_t first) {
  const Dims symbols = symbols_set_in(region);
  const std::unordered_set<Dim, DimHash> inner(symbols.begin(), symbols.end());
  std::vector<Type> types;
  for (size_t i = first; i < region.results.size(); ++i) {
    for (Dim& size : types.emplace_back(region.results[i]->type).shape) {
      if (size.is_constant() || size.is_unknown()) continue;
      bool escapes = false;
      for_each_symbol(size, [&](Dim symbol) { escapes |= inner.contains(symbol); });
      if (escapes) size = Dim::unknown();
    }
  }
  return types;
}

bool is_set_each_turn(const Graph& body, Dim size) {
  return !size.is_constant() && std::find(body.symbols.begin() + 1, body.symbols.end(), size) != body.symbols.end();
}

// Checks that the values after the condition, a loop's inputs or its body's results, can be the body's parameters.
void check_carried(const Graph& body, const Values& values) {
  std::unordered_map<Dim, Dim, DimHash> bound;
  for (size_t i = 0; i < body.parameters.size(); ++i) {
    const Type& parameter = body.parameters[i]->type;
    const Type& given = values[i + 1]->type;
    if (parameter.kind == Type::Kind::Boxed) continue;
    const Type common = join(parameter, given);
    bool agrees = parameter.is_tensor() ? common.is_tensor() : common == parameter;
    for (size_t axis = 0; agrees && parameter.is_tensor() && axis < parameter.shape.size(); ++axis) {
      Dim size = parameter.shape[axis];
      if (is_set_each_turn(body, size)) size = bound.try_emplace(size, given.shape[axis]).first->second;
      agrees = size == given.shape[axis];
    }
    if (!agrees)
      fail<ShapeError>("carried value {} is {}, but the loop takes {}", i, to_string(given), to_string(parameter));
  }
}

}  // namespace

void apply(const Loop& op, Rule& rule) {
  const Graph& body = *rule.node.regions[0];
  const size_t carried = body.parameters.size();
  rule.input_count(1 + carried);
  rule.scalar(0, DType::Bool);
  if (body.symbols.empty()) fail("the body of a loop has no symbol for its turn");
  rule.require(less_equal(0, op.limit), "a loop cannot run {} turns", {op.limit});
  check_carried(body, rule.node.inputs);
  for (const auto& parameter : body.parameters) {
    Type type = parameter->type;
    for (Dim& size : type.shape) {
      if (is_set_each_turn(body, size)) size = Dim::unknown();
    }
    rule.give(std::move(type));
  }
  if (!body.failure.empty()) return;

  if (body.results.size() < 1 + carried) {
    fail("the body of a loop gives {} results, for a condition and {} carried values", body.results.size(), carried);
  }
  rule.scalar(*body.results[0], DType::Bool);
  check_carried(body, body.results);
  if (body.results.size() == 1 + carried) return;
  const Dim turns = is_counted(rule.node) ? op.limit : Dim::unknown();
  for (const Type& row : outer_types(body, 1 + carried)) {
    if (!row.is_tensor()) fail("a loop stacks tensors of known rank, but got {}", to_string(row));
    rule.give(row.dtype, joined({turns}, row.shape));
  }
}

void apply(const If& /*op*/, Rule& rule) {
  rule.input_count(1);
  rule.scalar(0, DType::Bool);
  const Graph& first = *rule.node.regions[0];
  const Graph& second = *rule.node.regions[1];
  if (!first.parameters.empty() || !second.parameters.empty()) fail("a branch takes no parameters");
  if (!first.failure.empty() && !second.failure.empty()) throw ShapeError(first.failure);
  std::vector<Type>& types = rule.result.types;
  types = outer_types(first.failure.empty() ? first : second, 0);
  if (!first.failure.empty() || !second.failure.empty()) return;

  const std::vector<Type> others = outer_types(second, 0);
  if (types.size() != others.size()) fail("one branch gives {} results and the other {}", types.size(), others.size());
  for (size_t i = 0; i < types.size(); ++i) types[i] = join(types[i], others[i]);
}

void apply(const Deferred& op, Rule& rule) {
  for (const DType dtype : op.region->result_dtypes()) rule.give(Type::boxed(dtype));
}

void apply(const Call& op, Rule& rule) {
  std::vector<Type> types;
  types.reserve(rule.node.inputs.size());
  for (const Value* input : rule.node.inputs) types.push_back(input->type);
  rule.result = op.callback->infer(types);
}

}  // namespace ranvier::ir::rules
