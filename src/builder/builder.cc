#include "builder/builder.h"

#include <algorithm>

#include "base/error.h"
#include "builder/dead_code.h"
#include "builder/rules.h"
#include "builder/state.h"
#include "ir/infer.h"
#include "reference/interpreter.h"

namespace ranvier {
namespace {

using namespace ir;

// Up to here a constant is computed at once. A larger one waits until a device asks for it, and may be dropped again.
constexpr int64_t kFoldedBytes = 16 << 10;
// A constant may be this much larger than what it is made from, which admits 4-bit weights widened to float32...
constexpr int64_t kConstantGrowth = 8;
// ...or of this size. Anything larger, such as a huge ConstantOfShape, is left to run time.
constexpr int64_t kConstantBytes = 4 << 20;

size_t hash_of(const Node& node) {
  size_t hash = node.op.hash();
  for (const Value* input : node.inputs) hash = hash * 1000003 + std::hash<const Value*>()(input);
  return hash;
}

// As a double, since a shape that is never allocated may be of any size.
std::optional<double> constant_bytes(const Type& type) {
  double bytes = static_cast<double>(size_of(type.dtype));
  for (const Dim dim : type.shape) {
    if (!dim.is_constant()) return std::nullopt;
    bytes *= static_cast<double>(dim.constant());
  }
  return type.is_tensor() ? std::optional(bytes) : std::nullopt;
}

enum class Folding : uint8_t { Never, Later, Now };

Folding folding_of(const Node& node, const std::vector<Type>& types) {
  if (types.empty() || node.op.is<Constant>() || node.op.is<Deferred>() || is_impure(node)) return Folding::Never;
  double input_bytes = 0;
  bool inputs_at_hand = true;
  for (const Value* input : node.inputs) {
    if (!input->is_constant) return Folding::Never;
    input_bytes += constant_bytes(input->type).value_or(0);
    inputs_at_hand &= input->node->op.is<Constant>();
  }
  if (!constants_of(node.op.dims())) return Folding::Never;
  const bool small_inputs = inputs_at_hand && input_bytes <= kFoldedBytes;
  double output_bytes = 0;
  for (const Type& type : types) {
    if (!type.is_tensor()) return Folding::Never;
    const std::optional<double> bytes = constant_bytes(type);
    if (!bytes && !small_inputs) return Folding::Never;
    output_bytes += bytes.value_or(0);
  }
  if (small_inputs && output_bytes <= kFoldedBytes) return Folding::Now;
  return output_bytes <= std::max<double>(kConstantBytes, kConstantGrowth * input_bytes) ? Folding::Later
                                                                                         : Folding::Never;
}

// A node that fails on its constants is kept, so that it fails only if it is reached.
std::optional<std::vector<Datum>> try_to_evaluate(const Node& node, StringPool& strings) {
  std::vector<Datum> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs) inputs.emplace_back(made_by<Constant>(input)->value);
  try {
    return reference::evaluate(node, inputs, strings);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Values outputs_of(const Node& node) {
  Values values;
  for (const auto& output : node.outputs) values.push_back(output.get());
  return values;
}

Type Builder::State::with_symbols(Type type, std::string_view hint, Dims& symbols) const {
  if (!type.is_tensor()) return type;
  for (Dim& dim : type.shape) {
    if (dim.is_unknown()) symbols.push_back(dim = module.symbols->symbol(hint));
  }
  return type;
}

Node& Builder::State::insert(std::unique_ptr<Node> node, const std::vector<Type>& types) {
  // Constants go to the outermost graph, where every region can share them.
  Scope& home = node->op.is<Constant>() ? scopes.front() : scopes.back();
  if (node->regions.empty() && !is_impure(*node)) {
    const size_t hash = hash_of(*node);
    for (const Scope& scope : scopes) {
      for (auto [at, end] = scope.nodes.equal_range(hash); at != end; ++at) {
        if (at->second->inputs == node->inputs && at->second->op == node->op) return *at->second;
      }
    }
    home.nodes.emplace(hash, node.get());
  }
  for (const Type& type : types) {
    node->add_output(with_symbols(type, "n", node->symbols))->is_constant = node->op.is<Constant>();
  }
  node->origin = origin;
  return *home.graph->nodes.emplace_back(std::move(node));
}

Builder::Builder(Module& module) : state_(new State{module}) { state_->scopes.push_back({module.graph.get()}); }
Builder::~Builder() = default;

void Builder::set_origin(OriginPtr origin) { state_->origin = std::move(origin); }
const OriginPtr& Builder::origin() const { return state_->origin; }
Module& Builder::module() const { return state_->module; }

Value* Builder::parameter(Type type, std::string name) {
  Graph& graph = *module().graph;
  Value* value = graph.add_parameter(state_->with_symbols(std::move(type), name, graph.symbols));
  for (const Dim dim : value->shape()) {
    if (dim.is_symbol() && std::ranges::count(graph.symbols, dim) == 0) graph.symbols.push_back(dim);
  }
  value->name = std::move(name);
  return value;
}

void Builder::finish(Values results) {
  module().graph->results = std::move(results);
  remove_dead_code(*module().graph);
}

bool Builder::holds(Dim condition) const {
  const auto has_checked = [&](const State::Scope& scope) { return scope.checked.contains(condition); };
  return proven(condition) || std::ranges::any_of(state_->scopes, has_checked);
}

void Builder::require(Dim condition, std::string message, Dims values) {
  if (holds(condition)) return;
  Check check{condition, std::move(message), std::move(values)};
  if (condition == 0) throw ShapeError(describe_failure(check, [](Dim dim) { return to_string(dim); }));
  state_->scopes.back().checked.insert(condition);
  state_->insert(std::make_unique<Node>(std::move(check)), {});
}

Value* Builder::add(const Op& op, const Values& inputs) { return add_multiple(op, inputs).at(0); }

Values Builder::add_multiple(const Op& op, const Values& inputs) {
  if (const Check* check = op.get_if<Check>()) {
    require(check->condition, check->message, check->values);
    return {};
  }
  auto node = std::make_unique<Node>(op);
  node->inputs = inputs;
  Inference inference = infer(*node);
  for (Check& check : inference.checks) require(check.condition, std::move(check.message), std::move(check.values));

  Folding folding = folding_of(*node, inference.types);
  if (folding == Folding::Now) {
    for (const Type& type : inference.types) node->add_output(type);
    if (const auto results = try_to_evaluate(*node, *module().strings)) {
      Values values;
      for (const Datum& result : *results) values.push_back(constant(result.tensor().kept()));
      return values;
    }
    node->outputs.clear();
    folding = Folding::Never;
  }
  if (inference.types.size() == 1) {
    if (Value* value = track_sizes(*this, *node, inference.types[0])) return {value};
    if (Value* value = simplify(*this, *node, inference.types[0])) return {value};
  }
  Values outputs = outputs_of(state_->insert(std::move(node), inference.types));
  for (Value* output : outputs) output->is_constant |= folding == Folding::Later;
  return outputs;
}

std::optional<Tensor> Builder::contents(const Value* value) {
  if (!value->is_constant) return std::nullopt;
  return reference::evaluate_constant(*value, *module().strings);
}

}  // namespace ranvier
