#include "reference/interpreter.h"

#include <unordered_map>

#include "base/error.h"
#include "ir/opaque.h"
#include "reference/datum_types.h"
#include "reference/node_runner.h"
#include "reference/strided.h"

namespace ranvier::reference {
namespace {

using Data = std::vector<Datum>;
using Slots = std::vector<std::unique_ptr<ir::Value>>;

// An error that names its node already.
struct Blamed {
  std::string message;
};

bool is_true(const Datum& condition) { return *condition.tensor().as<uint8_t>() != 0; }

// `value` with its strings in `strings`.
Datum adopted(const Datum& value, StringPool& strings) {
  if (value.is_list()) {
    Data items;
    for (const Datum& item : value.items()) items.push_back(adopted(item, strings));
    return Datum::list(std::move(items));
  }
  if (value.tensor().dtype != DType::String) return value;
  const Tensor copy = value.tensor().clone();
  for (StringElement& text : std::span(copy.as<StringElement>(), copy.count())) text = strings.intern(text_of(text));
  return copy;
}

class Interpreter {
 public:
  explicit Interpreter(StringPool& strings) : strings_(strings) {}

  Data run_graph(const ir::Graph& graph, std::span<const Datum> arguments) {
    if (!graph.failure.empty()) throw Blamed{graph.failure};
    assign(graph.parameters, arguments, graph.symbols);
    for (const auto& node : graph.nodes) {
      try {
        assign(node->outputs, run(*node, values_of(node->inputs)), node->symbols);
      } catch (const Error& error) {
        const std::string place = describe(node->origin.get());
        const std::string_view message = error.what();
        throw Blamed{place.empty() || message.starts_with(place) ? error.what() : place + ": " + error.what()};
      }
    }
    return values_of(graph.results);
  }

 private:
  int64_t size(Dim dim) const {
    const auto value_of = [&](Dim symbol) -> Dim {
      const auto found = sizes_.find(symbol);
      if (found == sizes_.end()) fail("the size {} is used before it is set", to_string(symbol));
      return found->second;
    };
    return dim.is_constant() ? dim.constant() : substitute(dim, value_of).constant();
  }

  void set_symbol(Dim symbol, int64_t value) {
    const Range range = symbol.range();
    if (!range.contains(value)) fail("a size is {}, but must be from {} to {}", value, range.low, range.high);
    sizes_[symbol] = value;
  }

  Data values_of(const ir::Values& values) const {
    Data data;
    for (const ir::Value* value : values) data.push_back(values_.at(value));
    return data;
  }

  // Sets these values, and those of `symbols` that are their sizes. Each value is held against its type, so that a
  // wrong type rule cannot pass unseen.
  void assign(const Slots& slots, std::span<const Datum> data, const Dims& symbols) {
    if (slots.size() != data.size()) fail("expected {} values, but got {}", slots.size(), data.size());
    for (const bool checking : {false, true}) {
      for (size_t i = 0; i < slots.size(); ++i) {
        const ir::Type& type = slots[i]->type;
        bool fits = checking || conforms(data[i], type);
        for (size_t axis = 0; fits && type.is_tensor() && axis < type.shape.size(); ++axis) {
          const Dim dim = type.shape[axis];
          const int64_t actual = data[i].tensor().shape[axis];
          if (checking) {
            fits = size(dim) == actual;
          } else if (std::find(symbols.begin(), symbols.end(), dim) != symbols.end()) {
            set_symbol(dim, actual);
          }
        }
        if (!fits) fail("expected {}, but got {}", to_string(type), describe(data[i]));
        if (checking) values_[slots[i].get()] = data[i];
      }
    }
  }

  Data run(const ir::Node& node, const Data& inputs) {
    if (const auto* check = node.op.get_if<ir::Check>()) {
      if (size(check->condition) != 0) return {};
      throw Error(describe_failure(*check, [&](Dim dim) { return std::to_string(size(dim)); }));
    }
    if (const auto* read = node.op.get_if<ir::ReadSizes>()) {
      for (size_t i = 0; i < node.symbols.size(); ++i) {
        const int64_t value = inputs[0].tensor().as<int64_t>()[i];
        if (value < read->low || value > read->high)
          fail("a size is {}, but must be from {} to {}", value, read->low, read->high);
        set_symbol(node.symbols[i], value);
      }
      return {};
    }
    if (const auto* deferred = node.op.get_if<ir::Deferred>()) {
      const ir::Module module = deferred->region->lower(inputs);
      Data results = Interpreter(*module.strings).run_graph(*module.graph, inputs);
      for (Datum& result : results) result = adopted(result, strings_);
      return results;
    }
    if (node.op.is<ir::If>()) return run_graph(*node.regions[is_true(inputs[0]) ? 0 : 1], {});
    if (node.op.is<ir::Loop>()) return run_loop(node, inputs);
    return run_node(
        node, inputs, [&](Dim dim) { return size(dim); }, strings_);
  }

  Data run_loop(const ir::Node& node, const Data& inputs) {
    const ir::Graph& body = *node.regions[0];
    const int64_t limit = size(node.op.as<ir::Loop>().limit);
    const size_t carried = body.parameters.size();
    std::vector<Data> rows(node.outputs.size() - carried);
    Data state = inputs;  // the condition, then the carried values
    for (int64_t turn = 0; turn < limit && is_true(state[0]); ++turn) {
      set_symbol(body.symbols[0], turn);
      state = run_graph(body, std::span(state).subspan(1, carried));
      for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(state[1 + carried + i]);
    }
    Data results(state.begin() + 1, state.begin() + 1 + carried);
    for (size_t i = 0; i < rows.size(); ++i) results.push_back(stack(node, *node.output(carried + i), rows[i]));
    return results;
  }

  Tensor stack(const ir::Node& loop, const ir::Value& output, const Data& rows) const {
    Extents shape{static_cast<int64_t>(rows.size())};
    for (int axis = 1; axis < output.rank(); ++axis) {
      const bool is_new = std::find(loop.symbols.begin(), loop.symbols.end(), output.dim(axis)) != loop.symbols.end();
      shape.push_back(!rows.empty() ? rows[0].tensor().shape[axis - 1] : is_new ? 0 : size(output.dim(axis)));
    }
    Tensor stacked = Tensor::allocate(output.dtype(), shape);
    for (size_t turn = 0; turn < rows.size(); ++turn) {
      const Tensor& row = rows[turn].tensor();
      if (row.shape != rows[0].tensor().shape) {
        fail("cannot stack {} from turn {} on {} from the first", describe(row), turn, describe(rows[0]));
      }
      copy_bytes(stacked.data + turn * row.bytes(), row.data, row.bytes());
    }
    return stacked;
  }

  StringPool& strings_;
  std::unordered_map<const ir::Value*, Datum> values_;
  std::unordered_map<Dim, int64_t, DimHash> sizes_;
};

}  // namespace

std::vector<Datum> interpret(const ir::Module& module, std::span<const Datum> inputs) {
  try {
    Data results = Interpreter(*module.strings).run_graph(*module.graph, inputs);
    for (Datum& result : results) result = result.kept();
    return results;
  } catch (const Blamed& error) {
    throw Error(error.message);
  }
}

}  // namespace ranvier::reference
