// Element types that TensorRT lacks become float32.
#include <algorithm>

#include "base/numeric.h"
#include "tools/tensorrt/tensorrt.h"

namespace ranvier::tools::tensorrt {
namespace {

void report(Rewriter& r, const std::string& subject, DType from) {
  r.report(subject, fmt::format("it is float32 now, and not {}", name_of(from)));
}

// Retypes the ports, initializers and attributes of those tensors that pass `test`.
bool retype(Rewriter& r, DType from, const std::function<bool(const std::string&)>& test) {
  Graph& main = r.document().graph();
  bool changed = false;
  for_each_graph(main, [&](Graph& graph) {
    for (const auto& [ports, role] : {std::pair(&graph.inputs, "input"), {&graph.outputs, "output"}}) {
      for (Port& port : *ports) {
        if (port.dtype != from || !test(port.name)) continue;
        port.dtype = DType::Float32;
        changed = true;
        if (&graph == &main) report(r, fmt::format("{} '{}'", role, port.name), from);
      }
    }
    for (auto& [name, value] : graph.initializers) {
      if (value.dtype != from || !test(name)) continue;
      value = converted(value, DType::Float32);
      changed = true;
    }
    for (Node& node : graph.nodes) {
      for (Attribute& each : node.attributes) {
        if (node.outputs.empty() || !test(node.outputs[0])) break;
        if (each.tensor && each.tensor->dtype == from) {
          each.tensor = std::make_shared<const Tensor>(converted(*each.tensor, DType::Float32));
        } else if ((each.name == "to" || each.name == "dtype") && each.ints == Ints{static_cast<int64_t>(from)}) {
          each.ints = {static_cast<int64_t>(DType::Float32)};
        } else {
          continue;
        }
        changed = true;
      }
    }
  });
  return changed;
}

// Whether it gives the same numbers when its uint8 operands and results are float32.
bool keeps_values(const Node& node, const Facts& facts, int64_t opset) {
  if (is(node, "Cast")) {
    const ir::Value* x = facts.tensor(node.inputs[0]);
    const auto to = static_cast<DType>(integer(node, "to", 0));
    if (x == nullptr || to == DType::String) return false;
    return x->dtype() == DType::UInt8 ? to != DType::Int8 : x->dtype() == DType::Bool || is_float(x->dtype());
  }
  if (is(node, "Resize")) return text(node, "mode", "nearest") == "nearest";
  if (is(node, "Equal")) return opset >= 11;
  return is_any(node, {"ArgMax",         "ArgMin",
                       "Clip",           "Concat",
                       "Constant",       "ConstantOfShape",
                       "DepthToSpace",   "Expand",
                       "Flatten",        "Gather",
                       "GatherElements", "GatherND",
                       "Greater",        "GreaterOrEqual",
                       "Identity",       "Less",
                       "LessOrEqual",    "Max",
                       "MaxPool",        "Min",
                       "NonZero",        "Pad",
                       "ReduceMax",      "ReduceMin",
                       "Reshape",        "Shape",
                       "Size",           "Slice",
                       "SpaceToDepth",   "Split",
                       "Squeeze",        "Tile",
                       "Transpose",      "Unsqueeze",
                       "Where"});
}

}  // namespace

bool retype_float64(Rewriter& r) {
  // What an unknown operator, a function or a BitCast wants cannot be changed.
  bool reads_bits = false;
  for_each_node(r.document().graph(),
                [&](const Node& node, const ir::OriginPtr&) { reads_bits |= is(node, "BitCast"); });
  if (reads_bits || !r.facts().unknown_operators().empty() || !r.document().source().functions.empty()) return false;
  if (!retype(r, DType::Float64, [](const std::string&) { return true; })) return false;
  r.report("", "what was computed in float64 is computed in float32, where numbers beyond 3.4e38 are infinite");
  return true;
}

bool retype_uint8(Rewriter& r, const Release& release) {
  const Facts& facts = r.facts();
  Graph& main = r.document().graph();
  const auto is_byte = [&](const std::string& name) {
    return facts.tensor(name) && facts.tensor(name)->dtype() == DType::UInt8;
  };
  // The uint8 tensors of each node share their fate, and so do those of nodes that share one.
  std::vector<Names> groups;
  std::unordered_set<std::string> kept;
  std::unordered_set<std::string> computed;
  for_each_node(main, [&](const Node& node, const ir::OriginPtr&) {
    Names& group = groups.emplace_back();
    std::ranges::copy_if(node.inputs, std::back_inserter(group), is_byte);
    std::ranges::copy_if(node.outputs, std::back_inserter(group), is_byte);
    for (const Attribute& each : node.attributes) {
      if (!each.graph) continue;
      for (const Port& port : each.graph->inputs) kept.insert(port.name);
      for (const Port& port : each.graph->outputs) kept.insert(port.name);
    }
    if (!group.empty() && !keeps_values(node, facts, r.opset())) kept.insert(group.begin(), group.end());
    if (!is(node, "Cast")) computed.insert(group.begin(), group.end());
  });
  // Release 10 takes a uint8 input or output that goes straight through a Cast.
  for (const std::vector<Port>* ports : {&main.inputs, &main.outputs}) {
    for (const Port& port : *ports) {
      if (release.number >= 10 && !computed.contains(port.name)) kept.insert(port.name);
    }
  }
  const auto is_kept = [&](const std::string& name) { return kept.contains(name); };
  for (size_t count = 0; std::exchange(count, kept.size()) != kept.size();) {
    for (const Names& group : groups) {
      if (std::ranges::any_of(group, is_kept)) kept.insert(group.begin(), group.end());
    }
  }

  const auto is_retyped = [&](const std::string& name) { return is_byte(name) && !is_kept(name); };
  // A cast from a float still has to drop the fraction.
  const Rewriter::Rule truncate = [&](Rewriter& rewriter, Node& node) {
    if (!is(node, "Cast") || !is_retyped(node.outputs[0])) return false;
    rewriter.report("it gives float32 now, and not uint8");
    if (is_float(facts.tensor(node.inputs[0])->dtype())) node.inputs[0] = rewriter.cast(node.inputs[0], DType::Int32);
    return true;
  };
  r.run({&truncate, 1});
  return retype(r, DType::UInt8, is_retyped);
}

}  // namespace ranvier::tools::tensorrt
