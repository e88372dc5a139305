#include "tools/compare/trace.h"

#include <algorithm>

#include "base/numeric.h"
#include "tools/compare/excerpt.h"
#include "tools/model/facts.h"

namespace ranvier::tools {
namespace {

// The tensors that are in scope, for each side.
using Scopes = std::vector<Inputs>;

bool is_true(const Datum& condition) { return element_as_integer(condition.tensor(), 0) != 0; }

// Some bodies declare their turn and their condition with the shape [1].
template <class T>
Tensor scalar_for(const Port& port, T value) {
  Tensor tensor = Tensor::allocate(dtype_of<T>(), port.shape && port.shape->size() == 1 ? Extents{1} : Extents{});
  *tensor.as<T>() = value;
  return tensor;
}

Tensor row_of(const Tensor& stack, int64_t index) {
  Tensor row = stack;
  row.shape = IntSpan(stack.shape).subspan(1);
  row.data += index * row.bytes();
  return row.clone();
}

class Tracer {
 public:
  Tracer(const Document& document, std::span<const Side> sides, const Tolerance& tolerance)
      : document_(document), facts_(document), excerpts_(document), sides_(sides), tolerance_(tolerance) {}

  // Runs `graph`, adds its tensors to `scopes`, and looks at each node in turn.
  std::optional<Culprit> search(const Graph& graph, Scopes& scopes, const ir::OriginPtr& parent) {
    for (size_t side = 0; side < sides_.size(); ++side) run(graph, side, scopes[side]);
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = graph.nodes[i];
      const ir::OriginPtr origin = origin_of(node, parent);
      std::optional<Culprit> culprit = enter(node, scopes, origin);
      if (!culprit) culprit = judge(node, scopes, origin);
      if (!culprit) continue;
      culprit->levels.push_back({&graph, i, scopes[culprit->side]});
      return culprit;
    }
    return std::nullopt;
  }

 private:
  struct Probe {
    std::optional<Document> document;
    Run run;
  };

  Datum value(const Inputs& scope, const std::string& name) const {
    if (const auto found = scope.find(name); found != scope.end()) return found->second;
    const Tensor* stored = excerpts_.constant(name);
    return stored ? Datum(*stored) : Datum::list({});
  }

  // Frees the axes on which `inputs` no longer fit, so that a state that grows costs one more build and not one a turn.
  static bool widen(std::vector<Port>& ports, const Inputs& inputs) {
    bool changed = false;
    for (Port& port : ports) {
      if (!port.shape || !inputs.contains(port.name)) continue;
      const Extents& shape = inputs.at(port.name).tensor().shape;
      if (shape.size() != port.shape->size()) {
        port.shape.reset();
        changed = true;
        continue;
      }
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        std::optional<int64_t>& size = (*port.shape)[axis].size;
        if (size && size != shape[axis]) changed = true;
        if (size != shape[axis]) size.reset();
      }
    }
    return changed;
  }

  void run(const Graph& graph, size_t side, Inputs& scope) {
    Probe& probe = probes_[{&graph, side}];
    if (!probe.document) {
      Names tensors;
      for (const Node& node : graph.nodes) {
        std::ranges::copy_if(node.outputs, std::back_inserter(tensors), [](const auto& name) { return !name.empty(); });
      }
      if (tensors.empty()) return;
      probe.document.emplace(excerpts_.make(graph.nodes, tensors, scope));
      for (Port& port : probe.document->graph().inputs) {
        if (port.is_sequence) port.dtype = facts_.port(port.name).value_or(port).dtype;
      }
    }
    const Inputs inputs = inputs_for(*probe.document, scope);
    if (widen(probe.document->graph().inputs, inputs) || !probe.run) probe.run = sides_[side](*probe.document);
    const Outputs outputs = probe.run(inputs);
    for (size_t i = 0; i < outputs.size(); ++i) scope[probe.document->graph().outputs.at(i).name] = outputs[i];
  }

  std::optional<Culprit> judge(const Node& node, const Scopes& scopes, const ir::OriginPtr& origin) const {
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      Culprit culprit{.node = origin, .tensor = document_.original_name(name)};
      // Where two sides are followed, their outputs differ, and a NaN that both have is not why.
      if (scopes.size() > 1) {
        const auto how = difference(scopes[0].at(name), scopes[1].at(name), tolerance_);
        if (!how) continue;
        culprit.detail = *how;
      }
      for (size_t side = 0; side < scopes.size() && !is_meant(node); ++side) {
        const Finiteness made = finiteness_of(scopes[side].at(name));
        const auto holds_as_much = [&](const std::string& in) {
          return finiteness_of(value(scopes[side], in)) >= made;
        };
        if (made == Finiteness::Finite || std::ranges::any_of(node.inputs, holds_as_much)) continue;
        culprit.kind = made == Finiteness::Infinite ? Culprit::Kind::Infinity : Culprit::Kind::NotANumber;
        culprit.side = side;
        return culprit;
      }
      culprit.side = scopes.size() - 1;
      if (scopes.size() > 1) return culprit;
    }
    return std::nullopt;
  }

  // A mask of minus infinity is written into the model, and what a subgraph gives has been judged inside it.
  static bool is_meant(const Node& node) { return is_any(node, {"Constant", "ConstantOfShape", "If", "Loop"}); }

  std::optional<Culprit> enter(const Node& node, const Scopes& outer, const ir::OriginPtr& origin) {
    if (is(node, "Loop") || is_plain_scan(node)) return enter_loop(node, outer, origin);
    if (!is(node, "If")) return std::nullopt;
    Scopes scopes = outer;
    const bool holds = is_true(value(outer[0], node.inputs[0]));
    std::optional<Culprit> culprit = search(*subgraph(node, holds ? "then_branch" : "else_branch"), scopes, origin);
    if (culprit) culprit->within.insert(culprit->within.begin(), {origin});
    return culprit;
  }

  bool is_plain_scan(const Node& node) const {
    const auto is_default = [&](const char* name) {
      return std::ranges::all_of(integers(node, name), [](int64_t each) { return each == 0; });
    };
    return is(node, "Scan") && document_.opset() >= 9 && is_default("scan_input_axes") &&
           is_default("scan_input_directions");
  }

  std::optional<Culprit> enter_loop(const Node& node, const Scopes& outer, const ir::OriginPtr& origin) {
    const Graph& body = *subgraph(node, "body");
    const bool is_scan = is(node, "Scan");
    const size_t first = is_scan ? 0 : 2;  // of the carried values among the inputs
    const size_t last = node.inputs.size() - integer(node, "num_scan_inputs", 0);
    int64_t limit = INT64_MAX;
    if (is_scan) limit = value(outer[0], node.inputs[last]).tensor().shape[0];
    if (!is_scan && !node.inputs[0].empty()) limit = element_as_integer(value(outer[0], node.inputs[0]).tensor(), 0);
    bool goes_on = is_scan || node.inputs[1].empty() || is_true(value(outer[0], node.inputs[1]));

    Scopes scopes = outer;
    for (int64_t turn = 0; turn < limit && goes_on; ++turn) {
      for (Inputs& scope : scopes) {
        Inputs arguments;
        for (size_t i = first; i < last; ++i) {
          arguments[body.inputs[i].name] = value(scope, turn == 0 ? node.inputs[i] : body.outputs[i - first / 2].name);
        }
        for (size_t i = last; i < node.inputs.size(); ++i) {
          arguments[body.inputs[i].name] = row_of(value(scope, node.inputs[i]).tensor(), turn);
        }
        if (!is_scan) {
          arguments[body.inputs[0].name] = scalar_for(body.inputs[0], turn);
          arguments[body.inputs[1].name] = scalar_for(body.inputs[1], true);
        }
        for (const auto& [name, argument] : arguments) scope[name] = argument;
      }
      if (std::optional<Culprit> culprit = search(body, scopes, origin)) {
        culprit->within.insert(culprit->within.begin(), {origin, turn});
        return culprit;
      }
      goes_on = is_scan || is_true(value(scopes[0], body.outputs[0].name));
    }
    return std::nullopt;
  }

  const Document& document_;
  const Facts facts_;
  const Excerpts excerpts_;
  std::span<const Side> sides_;
  Tolerance tolerance_;
  std::map<std::pair<const Graph*, size_t>, Probe> probes_;
};

}  // namespace

std::optional<Culprit> trace(const Document& document, std::span<const Side> sides, const Inputs& inputs,
                             const Tolerance& tolerance) {
  Scopes scopes(sides.size(), inputs);
  return Tracer(document, sides, tolerance).search(document.graph(), scopes, nullptr);
}

}  // namespace ranvier::tools
