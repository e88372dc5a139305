// Branches and loops.
#include "onnx/ops/control.h"

#include "onnx/faults.h"
#include "onnx/ops/callback.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Terms part(const Terms& terms, size_t first, size_t last) {
  return {terms.begin() + static_cast<int64_t>(first), terms.begin() + static_cast<int64_t>(last)};
}

void expect_results(const Node& n, std::string_view graph, size_t count) {
  const size_t found = n.results_of(graph).size();
  if (found != count) fail("its {} gives {} results, but it must give {}", graph, found, count);
}

// Where it has a fault that no shapes would mend, those of the second branch are reported with it.
Terms first_branch(const Node& n) {
  Faults faults;
  try {
    return n.run("then_branch", {});
  } catch (const ShapeError&) {
    throw;
  } catch (const Error& error) {
    faults.add(n.builder().origin(), error);
  }
  try {
    n.run("else_branch", {});
  } catch (const Error& error) {
    if (dynamic_cast<const ShapeError*>(&error) == nullptr) faults.add(n.builder().origin(), error);
  }
  faults.raise();
  return {};
}

Terms branch(const Node& n) {
  expect_results(n, "then_branch", n.output_count());
  expect_results(n, "else_branch", n.output_count());
  return terms_of(n.builder(), n.builder().branch(
                                   n.any(0).value(), [&] { return values_of(first_branch(n)); },
                                   [&] { return values_of(n.run("else_branch", {})); }));
}

// Some exporters declare the turn and the condition with the shape [1], and their bodies rely on it.
Term as_declared(Term scalar, const Port& port) {
  return port.shape && port.shape->size() == 1 ? scalar.unsqueeze(0) : scalar;
}

// The results of a loop whose body cannot be lowered for these shapes, which is a fault only if it is entered.
Terms without_turns(const Node& n, Dim limit, Terms results, const ShapeError& error) {
  const Dim condition = n.has(1) ? n.size(1, {0, 1}) : Dim(1);
  const Dim is_entered = both(less(0, limit), condition);
  if (proven(is_entered)) throw;
  n.require(negate(is_entered), error.what());
  const std::vector<Port>& ports = n.results_of("body");
  for (size_t i = 1 + results.size(); i < ports.size(); ++i) {
    if (ports[i].dtype == DType::Undefined) throw;
    Shape shape{0};
    for (const Port::Axis& axis : ports[i].shape.value_or(std::vector<Port::Axis>()))
      shape.emplace_back(axis.size.value_or(0));
    results.push_back(n.zeros(ports[i].dtype, shape));
  }
  return results;
}

// A loop of no turns computes no row to tell its type by, so where only a run could tell, the declared type must do.
Term typed_row(const Node& n, Term row, const Port& declared) {
  if (row.dtype() != DType::Undefined || declared.dtype == DType::Undefined) return row;
  const auto same = [](std::span<const Datum> inputs) { return std::vector{inputs[0]}; };
  return call_on_values(n, {row}, {ir::Type::boxed(declared.dtype)}, same)[0];
}

Terms loop(const Node& n) {
  Terms initial;
  for (size_t i = 2; i < n.input_count(); ++i) initial.push_back(n.any(i));
  const std::vector<Port> parameters = n.parameters_of("body");
  const std::vector<Port>& results = n.results_of("body");
  if (parameters.size() < 2 + initial.size() || results.size() < 1 + std::max(initial.size(), n.output_count())) {
    fail("it carries {} values and has {} outputs, which does not fit a body of {} inputs and {} outputs",
         initial.size(), n.output_count(), parameters.size(), results.size());
  }
  const auto body = [&](Dim turn, const ir::Values& carried) {
    Terms arguments{as_declared(n.index(turn), parameters[0]), as_declared(n.number(DType::Bool, 1), parameters[1])};
    for (ir::Value* value : carried) arguments.push_back(n.term(value));
    Terms next = n.run("body", arguments);
    for (size_t i = 1 + carried.size(); i < next.size(); ++i) next[i] = typed_row(n, next[i], results[i]);
    return Turn{next[0].value(), values_of(part(next, 1, 1 + carried.size())),
                values_of(part(next, 1 + carried.size(), next.size()))};
  };
  const Dim limit = n.has(0) ? n.size(0, Range{}) : Dim(INT64_MAX);
  try {
    return terms_of(n.builder(),
                    n.builder().loop(limit, n.has(1) ? n.any(1).value() : nullptr, values_of(initial), body));
  } catch (const ShapeError& error) {
    return without_turns(n, limit, initial, error);
  }
}

// How Scan walks one input or fills one output.
struct Walk {
  int64_t axis = 0;
  bool backwards = false;
};

std::vector<Walk> walks_of(const Node& n, size_t count, const char* axes_name, const char* directions_name) {
  const Ints axes = n.integers(axes_name, Ints(count, 0));
  const Ints directions = n.integers(directions_name, Ints(count, 0));
  if (axes.size() != count || directions.size() != count)
    fail("'{}' and '{}' must each have {} values", axes_name, directions_name, count);
  std::vector<Walk> walks;
  for (size_t i = 0; i < count; ++i) walks.push_back({axes[i], directions[i] != 0});
  return walks;
}

size_t state_count(const Node& n, size_t inputs) {
  const int64_t scanned = n.integer("num_scan_inputs");
  if (scanned < 1 || scanned > inputs) fail("'num_scan_inputs' is {}, but it must be from 1 to {}", scanned, inputs);
  if (n.results_of("body").size() < inputs - scanned)
    fail("its body must give at least its {} states", inputs - scanned);
  return inputs - scanned;
}

Terms scan_over(const Node& n, const Terms& inputs, size_t states, const std::vector<Walk>& walks) {
  const Dim steps = inputs[states].dim(walks[0].axis);
  for (size_t i = 0; i < walks.size(); ++i) {
    const Dim length = inputs[states + i].dim(walks[i].axis);
    n.require(equal(length, steps), "the scanned inputs have different lengths, {} and {}", {steps, length});
  }
  return repeat(n.builder(), steps, part(inputs, 0, states), [&](Dim turn, Terms arguments) {
    for (size_t i = 0; i < walks.size(); ++i) {
      arguments.push_back(inputs[states + i].at(walks[i].axis, walks[i].backwards ? steps - 1 - turn : turn));
    }
    Terms next = n.run("body", arguments);
    for (size_t i = states; i < next.size(); ++i) next[i] = typed_row(n, next[i], n.results_of("body")[i]);
    return next;
  });
}

Term ranked(Term stack) {
  if (!stack.type().is_tensor())
    fail("an output whose rank is known only at run time can only be stacked forwards on axis 0");
  return stack;
}

// In opset 8 everything has a batch axis, and each sequence may have a length of its own.
Terms batched_scan(const Node& n) {
  Terms inputs;
  for (size_t i = 1; i < n.input_count(); ++i) inputs.push_back(n.input(i, 1));
  const size_t states = state_count(n, inputs.size());
  const std::vector<Walk> walks = walks_of(n, inputs.size() - states, "scan_input_axes", "directions");
  const Shape extent = inputs[states].dims(0, 2);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int lead = i < states ? 1 : 2;
    inputs[i] = n.shaped(
        inputs[i], Shape(extent.begin(), extent.begin() + lead) + inputs[i].dims(lead, inputs[i].rank()), "each input");
  }
  const Term lengths = n.has(0) ? n.shaped(n.input(0), {extent[0]}, "sequence_lens") : Term();
  return repeat(n.builder(), extent[0], {}, [&](Dim item, const Terms&) {
    const Dim length = lengths ? n.read_size(lengths.at(0, item)) : extent[1];
    n.require(less_equal(length, extent[1]), "a sequence of {} is longer than its axis, {}", {length, extent[1]});
    Terms row;
    for (const Term input : inputs)
      row.push_back(row.size() < states ? input.at(0, item) : input.at(0, item).slice(0, 0, length));
    Terms results = scan_over(n, row, states, walks);
    for (size_t i = states; i < results.size(); ++i) results[i] = ranked(results[i]).pad(0, 0, extent[1] - length);
    return results;
  });
}

Terms scan(const Node& n) {
  if (n.version() < 9) return batched_scan(n);
  const size_t states = state_count(n, n.input_count());
  Terms results = scan_over(n, n.inputs(), states,
                            walks_of(n, n.input_count() - states, "scan_input_axes", "scan_input_directions"));
  const std::vector<Walk> walks = walks_of(n, results.size() - states, "scan_output_axes", "scan_output_directions");
  for (size_t i = 0; i < walks.size(); ++i) {
    Term& stack = results[states + i];
    if (walks[i].backwards) stack = ranked(stack).reversed(0);
    if (walks[i].axis != 0) stack = ranked(stack).move_axis(0, walks[i].axis);
  }
  return results;
}

constexpr Operator kControlOperators[] = {
    {"If", 1, branch},
    {"Loop", 1, loop},
    {"Scan", 8, scan},
};

}  // namespace

Terms repeat(Builder& builder, Dim count, const Terms& initial, const std::function<Terms(Dim, const Terms&)>& body) {
  return terms_of(builder, builder.loop(count, nullptr, values_of(initial), [&](Dim turn, const ir::Values& carried) {
    const Terms next = body(turn, terms_of(builder, carried));
    return Turn{nullptr, values_of(part(next, 0, carried.size())), values_of(part(next, carried.size(), next.size()))};
  }));
}

std::span<const Operator> control_operators() { return kControlOperators; }

}  // namespace ranvier::onnx
