// A Loop whose body is an LSTM or a GRU cell becomes that operator. The cell is recognised in the core IR, where the
// ways to spell a product or to split its result are already one.
#include <algorithm>

#include "base/numeric.h"
#include "tools/tensorrt/tensorrt.h"

namespace ranvier::tools::tensorrt {
namespace {

using ir::Fn;
using Value = const ir::Value*;
using Numbers = std::vector<float>;

// Some columns of a matrix, as a sum of other matrices, each times constant weights, and a bias.
struct Affine {
  std::map<Value, Numbers> weights;  // [columns, the matrix's own columns]
  Numbers bias;
};

// The operands of a product or a sum, in both orders.
std::vector<std::pair<Value, Value>> either_way(Value value, Fn fn) {
  const ir::Node* node = ir::mapped_by(value, fn);
  if (node == nullptr) return {};
  return {{node->inputs[0], node->inputs[1]}, {node->inputs[1], node->inputs[0]}};
}

int64_t width_of(Value matrix) {
  return matrix->rank() == 2 && matrix->dim(1).is_constant() ? matrix->dim(1).constant() : 0;
}

// ONNX's operands for one direction.
struct Cell {
  std::string op_type;
  Names activations;
  bool linear_before_reset = false;
  Value x = nullptr;  // of one turn
  Numbers w, r, wb, rb;
};

class Matcher {
 public:
  Matcher(const Facts& facts, Value h) : facts_(facts), h_(h), units_(width_of(h)) {}

  // h' = o * h(c'), where c' = f * c + i * g
  std::optional<Cell> lstm(Value next_h, Value c, Value next_c) const {
    for (const auto& [o, squashed] : either_way(next_h, Fn::Mul)) {
      if (!activation_of(squashed) || squashed->node->inputs[0] != next_c) continue;
      for (const auto& [kept, added] : either_way(next_c, Fn::Add)) {
        for (const auto& [f, old] : either_way(kept, Fn::Mul)) {
          for (const auto& [i, g] : either_way(added, Fn::Mul)) {
            const auto gating = gating_of(o);
            if (old != c || !gating || gating_of(f) != gating || gating_of(i) != gating || !gating_of(g)) continue;
            Cell cell{"LSTM", {*gating, *gating_of(g), *activation_of(squashed)}};
            const auto append_gate = [&](Value gate) { return append(cell, sum_before(gate), h_); };
            if (std::ranges::all_of(std::array{i, o, f, g}, append_gate)) return cell;
          }
        }
      }
    }
    return std::nullopt;
  }

  // h' = z * h + (1 - z) * n, or with z and 1 - z exchanged, or n + z * (h - n)
  std::optional<Cell> gru(Value next_h) const {
    for (const auto& [first, second] : either_way(next_h, Fn::Add)) {
      for (const auto& [keep, old] : either_way(first, Fn::Mul)) {
        const ir::Node* change = ir::mapped_by(old, Fn::Sub);
        if (change != nullptr && change->inputs[0] == h_ && change->inputs[1] == second)
          return gru(keep, false, second);
        for (const auto& [take, n] : either_way(second, Fn::Mul)) {
          if (old == h_ && is_complement(take, keep)) return gru(keep, false, n);
          if (old == h_ && is_complement(keep, take)) return gru(take, true, n);
        }
      }
    }
    return std::nullopt;
  }

 private:
  static std::optional<std::string> activation_of(Value value) {
    if (ir::mapped_by(value, Fn::Sigmoid)) return "Sigmoid";
    if (ir::mapped_by(value, Fn::Tanh)) return "Tanh";
    if (ir::mapped_by(value, Fn::Relu)) return "Relu";
    return std::nullopt;
  }

  static bool is_complement(Value rest, Value share) {
    const ir::Node* node = ir::mapped_by(rest, Fn::Sub);
    return node != nullptr && uniform_value(node->inputs[0]) == 1 && node->inputs[1] == share;
  }

  std::optional<Affine> sum_before(Value gate) const {
    int64_t first = 0;
    if (width_of(gate) != units_) return std::nullopt;
    gate = before_split(gate, first);
    return activation_of(gate) ? affine(gate->node->inputs[0], first) : std::nullopt;
  }

  static Value before_split(Value value, int64_t& first) {
    const ir::Slice* slice = ir::made_by<ir::Slice>(value);
    if (slice == nullptr || value->rank() != 2 || value->dim(0) != value->node->inputs[0]->dim(0) ||
        slice->starts[0] != 0 || slice->steps != Dims{1, 1} || !slice->starts[1].is_constant()) {
      return value;
    }
    first += slice->starts[1].constant();
    return value->node->inputs[0];
  }

  // Several gates may share one Sigmoid, and be split after it.
  static std::optional<std::string> gating_of(Value gate) {
    int64_t ignored = 0;
    return activation_of(before_split(gate, ignored));
  }

  std::optional<Affine> affine(Value value, int64_t first) const {
    Affine sum{{}, Numbers(units_)};
    return add(value, first, sum) ? std::optional(sum) : std::nullopt;
  }

  // Adds as many columns of `value` as there are units, from `first` on.
  bool add(Value value, int64_t first, Affine& sum) const {
    if (const std::optional<Tensor> bias = facts_.contents(value)) {
      if (bias->count() > 1 && (bias->count() != bias->shape.back() || bias->count() < first + units_)) return false;
      for (int64_t i = 0; i < units_; ++i)
        sum.bias[i] += static_cast<float>(element_as_double(*bias, (first + i) % bias->count()));
      return true;
    }
    if (width_of(value) < first + units_) return false;
    if (const Value whole = before_split(value, first); whole != value) return add(whole, first, sum);
    if (const ir::Node* both = ir::mapped_by(value, Fn::Add))
      return add(both->inputs[0], first, sum) && add(both->inputs[1], first, sum);
    const std::optional<Tensor> matrix =
        ir::made_by<ir::MatMul>(value) ? facts_.contents(value->node->inputs[1]) : std::nullopt;
    if (!matrix) {
      Numbers& weights = sum.weights.try_emplace(value, units_ * width_of(value)).first->second;
      for (int64_t i = 0; i < units_; ++i) weights[i * width_of(value) + first + i] += 1;
      return true;
    }
    const Tensor numbers = converted(*matrix, DType::Float32);
    ir::Values parts = {value->node->inputs[0]};
    if (const ir::Concat* joined = ir::made_by<ir::Concat>(parts[0]); joined && joined->axis == 1)
      parts = ir::Values(parts[0]->node->inputs);
    int64_t row = 0;
    for (const Value part : parts) {
      const int64_t width = width_of(part);
      if (width == 0) return false;
      Numbers& weights = sum.weights.try_emplace(part, units_ * width).first->second;
      for (int64_t k = 0; k < width; ++k, ++row) {
        for (int64_t i = 0; i < units_; ++i)
          weights[i * width + k] += numbers.as<float>()[row * width_of(value) + first + i];
      }
    }
    return true;
  }

  // Adds a gate that reads `state`, and one other matrix, which is the same for all.
  bool append(Cell& cell, std::optional<Affine> sum, Value state, const Numbers& recurrent_bias = {}) const {
    if (!sum || sum->weights.size() != 2 || !sum->weights.contains(state)) return false;
    const Numbers recurrent = std::move(sum->weights.extract(state).mapped());
    const auto& [x, weights] = *sum->weights.begin();
    if (cell.x != nullptr && cell.x != x) return false;
    cell.x = x;
    cell.w.insert(cell.w.end(), weights.begin(), weights.end());
    cell.r.insert(cell.r.end(), recurrent.begin(), recurrent.end());
    cell.wb.insert(cell.wb.end(), sum->bias.begin(), sum->bias.end());
    cell.rb.insert(cell.rb.end(), recurrent_bias.begin(), recurrent_bias.end());
    cell.rb.resize(cell.wb.size());
    return true;
  }

  std::optional<Cell> gru(Value z, bool is_exchanged, Value n) const {
    std::optional<Affine> update = sum_before(z);
    const std::optional<Affine> candidate = sum_before(n);
    if (!update || !candidate || (is_exchanged && gating_of(z) != "Sigmoid")) return std::nullopt;
    if (is_exchanged) {  // 1 - sigmoid(a) is sigmoid(-a)
      for (auto& [source, weights] : update->weights) std::ranges::transform(weights, weights.begin(), std::negate<>());
      std::ranges::transform(update->bias, update->bias.begin(), std::negate<>());
    }
    for (const auto& [term, weights] : candidate->weights) {
      for (const auto& [reset, other] : either_way(term, Fn::Mul)) {
        Cell cell{"GRU", {*gating_of(z), *gating_of(n)}};
        if (gating_of(reset) != gating_of(z) || !append(cell, update, h_) || !append(cell, sum_before(reset), h_))
          continue;
        // The reset gate is applied to the state, or else to the state's product with the weights.
        if (other == h_ && append(cell, candidate, term)) return cell;
        const std::optional<Affine> inner = affine(other, 0);
        if (!inner || inner->weights.size() != 1 || !inner->weights.contains(h_) ||
            weights != affine(term, 0)->weights.at(term))
          continue;
        Affine sum = *candidate;
        sum.weights.erase(term);
        cell.linear_before_reset = sum.weights.insert(*inner->weights.begin()).second;
        if (cell.linear_before_reset && append(cell, sum, h_, inner->bias)) return cell;
      }
    }
    return std::nullopt;
  }

  const Facts& facts_;
  Value h_;
  int64_t units_;
};

// A tensor from outside the loop, and the order of its axes that makes it [turn, batch, feature].
struct Sequence {
  std::string name;
  Ints perm;
  Dim length;
};

// Where `x` is the row of such a tensor that belongs to the turn.
std::optional<Sequence> sequence_of(const Rewriter& r, const Graph& body, Value x, Dim turn) {
  const Value row = ir::made_by<ir::Reshape>(x) ? x->node->inputs[0] : nullptr;
  const ir::Slice* slice = row && row->rank() == 3 ? ir::made_by<ir::Slice>(row) : nullptr;
  if (slice == nullptr || slice->steps != Dims{1, 1, 1}) return std::nullopt;
  Value whole = row->node->inputs[0];
  const int64_t time = std::ranges::find(slice->starts, turn) - slice->starts.begin();
  if (time == 3 || slice->sizes[time] != 1) return std::nullopt;
  Sequence sequence{.perm = {time}, .length = whole->dim(time)};
  for (int64_t axis = 0; axis < 3; ++axis) {
    if (axis == time) continue;
    if (slice->starts[axis] != 0 || slice->sizes[axis] != whole->dim(axis) ||
        whole->dim(axis) != x->dim(std::ssize(sequence.perm) - 1))
      return std::nullopt;
    sequence.perm.push_back(axis);
  }
  const auto find_name = [&] {
    for (const Node& node : body.nodes) {
      for (const std::string& name : node.inputs) {
        if (r.facts().tensor(name) == whole && r.is_visible(name)) sequence.name = name;
      }
    }
    return !sequence.name.empty();
  };
  if (find_name()) return sequence;
  const ir::Transpose* transpose = ir::made_by<ir::Transpose>(whole);
  if (transpose == nullptr) return std::nullopt;
  for (int64_t& axis : sequence.perm) axis = transpose->perm[axis];
  whole = whole->node->inputs[0];
  return find_name() ? std::optional(sequence) : std::nullopt;
}

// The cell, and which of the carried values are h and, for an LSTM, c.
std::optional<std::pair<Cell, std::vector<size_t>>> find_cell(const Facts& facts, const Graph& body) {
  const auto before = [&](size_t i) { return facts.tensor(body.inputs[2 + i].name); };
  const auto after = [&](size_t i) { return facts.tensor(body.outputs[1 + i].name); };
  const size_t carried = body.inputs.size() - 2;
  for (size_t i = 0; i < carried; ++i) {
    if (!before(i) || !after(i) || width_of(before(i)) == 0 || width_of(before(i)) != width_of(after(i)))
      return std::nullopt;
  }
  for (size_t h = 0; h < carried && carried <= 2; ++h) {
    const Matcher matcher(facts, before(h));
    const std::optional<Cell> cell =
        carried == 1 ? matcher.gru(after(h)) : matcher.lstm(after(h), before(1 - h), after(1 - h));
    const auto stacks_h = [&](const Port& port) { return facts.tensor(port.name) == after(h); };
    if (!cell || !std::ranges::all_of(std::span(body.outputs).subspan(1 + carried), stacks_h)) continue;
    return {{*cell, carried == 1 ? std::vector{h} : std::vector{h, 1 - h}}};
  }
  return std::nullopt;
}

}  // namespace

bool fuse_recurrent_cell(Rewriter& r, Node& node) {
  const Facts& facts = r.facts();
  if (!is_counted(facts, node) || r.opset() < 7) return false;
  const Graph& body = *subgraph(node, "body");
  const auto found = find_cell(facts, body);
  const std::optional<Dim> turn = facts.element(body.inputs[0].name);
  if (!found || !turn || !turn->is_symbol()) return false;
  const auto& [cell, states] = *found;
  const std::optional<Sequence> sequence = sequence_of(r, body, cell.x, *turn);
  const DType dtype = cell.x->dtype();
  if (!sequence || (dtype != DType::Float32 && dtype != DType::Float16)) return false;
  const std::optional<Dim> turns = facts.element(node.inputs[0]);
  // A loop that is always entered fails on an empty sequence, so its least count of 1 does not matter.
  const bool reads_all = turns && (max(*turns, 0) == sequence->length || *turns == max(sequence->length, 1));
  if (!reads_all && !(turns && turns->is_constant() && turns->constant() > 0)) return false;
  const auto is_zero = [&](size_t state) { return uniform_value(facts.tensor(node.inputs[2 + state])) == 0; };
  // The loop would broadcast a first state of one row to the batch, and the operator does not.
  for (const size_t state : states) {
    if (!is_zero(state) && facts.tensor(node.inputs[2 + state])->dim(0) == 1 && cell.x->dim(0) != 1) return false;
  }

  std::string x = sequence->name;
  if (sequence->perm != Ints{0, 1, 2}) x = r.add("Transpose", {x}, {integers_attribute("perm", sequence->perm)});
  if (!reads_all) {
    const Ints ends{turns->constant()};
    x = r.opset() < 10 ? r.add("Slice", {x}, {integers_attribute("starts", {0}), integers_attribute("ends", ends)})
                       : r.add("Slice", {x, r.indices({0}), r.indices(ends), r.indices({0})});
  }
  const int64_t rows = std::ssize(cell.wb);
  const int64_t units = std::ssize(cell.r) / rows;
  const auto weights = [&](const Extents& shape, const Numbers& numbers) {
    return r.add(converted(Tensor::of(shape, numbers), dtype));
  };
  Numbers bias = cell.wb;
  bias.insert(bias.end(), cell.rb.begin(), cell.rb.end());
  Node fused = make_node(cell.op_type,
                         {x, weights({1, rows, width_of(cell.x)}, cell.w), weights({1, rows, units}, cell.r),
                          weights({1, 2 * rows}, bias)},
                         r.document().fresh(cell.op_type), {integer_attribute("hidden_size", units)});
  if (cell.activations != Names{"Sigmoid", "Tanh", "Tanh"} && cell.activations != Names{"Sigmoid", "Tanh"}) {
    set(fused, texts_attribute("activations", cell.activations));
  }
  if (cell.linear_before_reset) set(fused, integer_attribute("linear_before_reset", 1));
  if (!std::ranges::all_of(states, is_zero)) {
    fused.inputs.emplace_back();
    for (const size_t state : states) fused.inputs.push_back(r.unsqueeze(node.inputs[2 + state], 0));
  }
  for (size_t i = 0; i < states.size(); ++i) fused.outputs.push_back(r.document().fresh(cell.op_type));
  std::tie(fused.name, fused.id) = std::tie(node.name, node.id);
  const Names results = fused.outputs;
  r.add(std::move(fused));
  for (size_t i = 0; i < states.size(); ++i) r.replace(node, states[i], r.squeeze(results[1 + i], 0));
  for (size_t i = states.size(); i < node.outputs.size(); ++i) r.replace(node, i, r.squeeze(results[0], 1));
  r.report(fmt::format("it became one {} of {} units", cell.op_type, units));
  return true;
}

}  // namespace ranvier::tools::tensorrt
