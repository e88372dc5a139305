#include "passes/pipeline.h"

#include <algorithm>

#include "passes/passes.h"

namespace ranvier::passes {
namespace {

using ir::OpKind;

struct Pass {
  std::string_view name;
  void (*run)(ir::Module&);
  std::optional<OpKind> needs;  // without one of these the pass would only copy the graph
};

constexpr Pass kPasses[] = {
    {"simplify_carried_values", simplify_carried_values, OpKind::Loop},
    {"count_turns", count_turns, OpKind::Loop},
    {"hoist_invariants", hoist_invariants, OpKind::Loop},
    {"batch_turns", batch_turns, OpKind::Loop},
    {"recognize_activations", recognize_activations, OpKind::Map},
    {"recognize_attention", recognize_attention, OpKind::Softmax},
    {"sink_transposes", sink_transposes, OpKind::Transpose},
    {"recognize_normalization", recognize_normalization, OpKind::Reduce},
    {"unflatten_products", unflatten_products, OpKind::MatMul},
    {"fold_into_weights", fold_into_weights, std::nullopt},
    {"merge_products", merge_products, OpKind::MatMul},
    {"keep_last_turn", keep_last_turn, OpKind::Loop},
};

bool contains(const ir::Graph& graph, OpKind kind) {
  bool found = false;
  for_each_node(graph, [&](const ir::Node& node) { found |= node.op.kind() == kind; });
  return found;
}

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  for (const Pass& pass : kPasses) names.push_back(pass.name);
  return names;
}

void optimize(ir::Module& module, const Observer& observer) {
  for (const Pass& pass : kPasses) {
    if (!pass.needs || contains(*module.graph, *pass.needs)) pass.run(module);
    if (observer) observer(pass.name, module);
  }
}

}  // namespace ranvier::passes
