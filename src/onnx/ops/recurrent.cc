// RNN, GRU and LSTM become plain loops, one for each direction, which the loop passes then treat like any other.
#include <cctype>

#include "onnx/ops/activation.h"
#include "onnx/ops/control.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

using Activation = std::function<Term(Term)>;

// Those that have an alpha or a beta take the next one from its list.
std::vector<Activation> activations_of(const Node& n, std::vector<std::string> names) {
  const std::vector<float> alphas = n.reals("activation_alpha");
  const std::vector<float> betas = n.reals("activation_beta");
  auto next_alpha = alphas.begin();
  auto next_beta = betas.begin();
  const auto alpha = [&](float fallback) -> double { return next_alpha == alphas.end() ? fallback : *next_alpha++; };
  const auto beta = [&](float fallback) -> double { return next_beta == betas.end() ? fallback : *next_beta++; };
  const auto plain = [](Fn fn) { return [fn](Term x) { return map(fn, x); }; };
  const auto named = [&](const std::string& name) -> Activation {
    if (name == "sigmoid") return plain(Fn::Sigmoid);
    if (name == "tanh") return plain(Fn::Tanh);
    if (name == "relu") return plain(Fn::Relu);
    if (name == "softplus") return plain(Fn::Softplus);
    if (name == "softsign") return softsign;
    if (name == "affine") return [a = alpha(1), b = beta(0)](Term x) { return x * a + b; };
    if (name == "scaledtanh") return [a = alpha(1), b = beta(1)](Term x) { return map(Fn::Tanh, x * b) * a; };
    if (name == "hardsigmoid") return [a = alpha(0.2F), b = beta(0.5F)](Term x) { return hard_sigmoid(x, a, b); };
    if (name == "leakyrelu") return [a = alpha(0.01F)](Term x) { return leaky_relu(x, a); };
    if (name == "thresholdedrelu") return [a = alpha(1)](Term x) { return thresholded_relu(x, a); };
    if (name == "elu") return [a = alpha(1)](Term x) { return elu(x, a); };
    fail("it names the activation '{}', which ONNX does not define", name);
  };
  std::vector<Activation> activations;
  for (std::string& name : names) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    activations.push_back(named(name));
  }
  return activations;
}

// The weights of one direction. Gates lie side by side on the last axis of each.
struct Cell {
  const Node& node;
  Dim hidden;
  Term recurrence;  // [hidden, gates * hidden]
  Term input_bias;  // [gates * hidden], or left out
  Term recurrent_bias;
  Term peepholes;
  std::span<const Activation> activations;

  Term gate(Term x, int64_t first, int64_t count = 1) const { return x.slice(-1, hidden * first, hidden * count); }
  Term activate(size_t which, Term x) const {
    return activations[which](node.has_attribute("clip") ? clip(x, -node.real("clip"), node.real("clip")) : x);
  }
};

struct CellKind {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;
  // The next states, from this turn's row of the input product.
  Terms (*step)(const Cell& cell, Term row, const Terms& states);
};

Terms rnn_step(const Cell& cell, Term row, const Terms& states) {
  return {cell.activate(0, matmul(states[0], cell.recurrence) + row)};
}

Terms gru_step(const Cell& cell, Term row, const Terms& states) {
  const Term h = states[0];
  const bool resets_late = cell.node.flag("linear_before_reset");
  const Term product = matmul(h, resets_late ? cell.recurrence : cell.gate(cell.recurrence, 0, 2));
  const Term update = cell.activate(0, cell.gate(product, 0) + cell.gate(row, 0));
  const Term reset = cell.activate(0, cell.gate(product, 1) + cell.gate(row, 1));
  Term memory = resets_late ? cell.gate(product, 2) : matmul(reset * h, cell.gate(cell.recurrence, 2));
  if (resets_late) memory = reset * (cell.recurrent_bias ? memory + cell.gate(cell.recurrent_bias, 2) : memory);
  return {(1 - update) * cell.activate(1, memory + cell.gate(row, 2)) + update * h};
}

Terms lstm_step(const Cell& cell, Term row, const Terms& states) {
  const Term sums = matmul(states[0], cell.recurrence) + row;
  const auto gate = [&](int64_t index, Term c) {
    const Term sum = cell.gate(sums, index);
    return cell.activate(0, cell.peepholes ? sum + cell.gate(cell.peepholes, index) * c : sum);
  };
  const Term input = gate(0, states[1]);
  const Term forget = cell.node.flag("input_forget") ? 1 - input : gate(2, states[1]);
  const Term c = forget * states[1] + input * cell.activate(1, cell.gate(sums, 3));
  return {gate(1, c) * cell.activations[2](c), c};
}

// The product of every step's input with its weights, and all the biases that can be added this early.
Term input_product(const Cell& cell, Term x, Term weights) {
  const Term rows = matmul(x, weights.transpose({1, 0}));
  if (!cell.input_bias) return rows;
  const bool resets_late = cell.node.flag("linear_before_reset");
  return rows + (cell.input_bias +
                 (resets_late ? cell.gate(cell.recurrent_bias, 0, 2).pad(0, 0, cell.hidden) : cell.recurrent_bias));
}

// Gives the final states, then all outputs where they are wanted. `lengths` is [batch, 1], or left out.
Terms run_direction(const CellKind& kind, const Cell& cell, Term rows, const Terms& initial, Term lengths,
                    bool backwards) {
  const Node& n = cell.node;
  const Dim steps = rows.dim(0);
  Terms results = repeat(n.builder(), steps, initial, [&](Dim turn, const Terms& states) {
    const Dim step = backwards ? steps - 1 - turn : turn;
    Terms next = kind.step(cell, rows.at(0, step), states);
    Term output = next[0];
    if (lengths) {
      const Term is_active = n.index(step) < lengths;
      output = where(is_active, output, output.like(0));
      for (size_t i = 0; i < next.size(); ++i) next[i] = where(is_active, next[i], states[i]);
    }
    if (n.wants(0)) next.push_back(output);
    return next;
  });
  for (size_t i = 0; i < kind.states && lengths; ++i) results[i] = where(lengths > 0, results[i], rows.like(0));
  if (n.wants(0) && backwards) results.back() = results.back().reversed(0);
  return results;
}

Terms recur(const Node& n, const CellKind& kind) {
  const bool batch_first = n.flag("layout");
  const auto swap_batch = [&](Term x) { return batch_first ? x.transpose({1, 0, 2}) : x; };
  const Term x = swap_batch(n.input(0, 3, 3)).widened();
  const size_t direction = n.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == 2 ? 2 : 1;
  const Dim batch = x.dim(1);
  const Dim hidden = n.has_attribute("hidden_size") ? Dim(n.integer("hidden_size")) : n.input(2, 3, 3).dim(2);
  const Dim width = hidden * kind.gates;
  const auto operand = [&](size_t index, const Shape& shape, const char* role) {
    return n.shaped(n.input(index), Shape{directions} + shape, role).widened();
  };
  const Term weights = operand(1, {width, n.input(1, 3, 3).dim(2)}, "W");
  const Term recurrence = operand(2, {width, hidden}, "R");
  const Term biases = n.has(3) ? operand(3, {width * 2}, "B") : Term();
  const Term lengths =
      n.has(4) ? n.shaped(n.input(4), {batch}, "sequence_lens").cast(DType::Int64).unsqueeze(1) : Term();
  const Term peepholes = n.has(7) ? operand(7, {hidden * 3}, "P") : Term();
  Terms initial;
  for (size_t i = 5; i < 5 + kind.states; ++i) {
    const Shape shape{directions, batch, hidden};
    initial.push_back(n.has(i) ? n.shaped(swap_batch(n.input(i, 3, 3)), shape, "an initial state").widened()
                               : n.zeros(x.dtype(), shape));
  }
  const size_t each = kind.activations.size();
  std::vector<std::string> names = n.texts("activations");
  for (size_t i = 0; i < each * directions && !n.has_attribute("activations"); ++i)
    names.push_back(kind.activations[i % each]);
  if (names.size() < each * directions)
    fail("it names {} activations, but it needs {}", names.size(), each * directions);
  const std::vector<Activation> activations = activations_of(n, names);

  std::vector<Terms> parts(1 + kind.states);
  for (int64_t d = 0; d < directions; ++d) {
    const Cell cell{n,
                    hidden,
                    recurrence.at(0, d).transpose({1, 0}),
                    biases ? biases.at(0, d).slice(0, 0, width) : Term(),
                    biases ? biases.at(0, d).slice(0, width, width) : Term(),
                    peepholes ? peepholes.at(0, d) : Term(),
                    std::span(activations).subspan(d * each, each)};
    Terms states;
    for (const Term state : initial) states.push_back(state.at(0, d));
    const Terms results =
        run_direction(kind, cell, input_product(cell, x, weights.at(0, d)), states, lengths, direction == 1 || d == 1);
    if (n.wants(0)) parts[0].push_back(results.back().unsqueeze(1));
    for (size_t i = 0; i < kind.states; ++i) parts[1 + i].push_back(results[i].unsqueeze(0));
  }
  const DType dtype = n.input(0).dtype();
  Terms outputs(1);
  if (n.wants(0)) outputs[0] = concat(parts[0], 1).move_axis(2, batch_first ? 0 : 2).cast(dtype);
  for (size_t i = 1; i < parts.size(); ++i) outputs.push_back(swap_batch(concat(parts[i], 0)).cast(dtype));
  return outputs;
}

Terms rnn(const Node& n) { return recur(n, {1, 1, {"tanh"}, rnn_step}); }
Terms gru(const Node& n) { return recur(n, {3, 1, {"sigmoid", "tanh"}, gru_step}); }
Terms lstm(const Node& n) { return recur(n, {4, 2, {"sigmoid", "tanh", "tanh"}, lstm_step}); }

constexpr Operator kRecurrentOperators[] = {
    {"GRU", 7, gru},
    {"LSTM", 7, lstm},
    {"RNN", 7, rnn},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace ranvier::onnx
