#include "passes/pipeline.h"

#include "passes/passes.h"

namespace ranvier::passes {
namespace {

constexpr const Pass* kPasses[] = {
    &kSimplifyCarriedValues, &kCountTurns,     &kHoistInvariants,        &kBatchTurns,        &kRecognizeActivations,
    &kRecognizeAttention,    &kSinkTransposes, &kRecognizeNormalization, &kUnflattenProducts, &kFoldIntoWeights,
    &kGateWeights,           &kMergeProducts,  &kFloatIntegerProducts,   &kKeepLastTurn,
};

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  for (const Pass* pass : kPasses) names.push_back(pass->name);
  return names;
}

void optimize(ir::Module& module, const Observer& observer) {
  for (const Pass* pass : kPasses) {
    bool applies = false;
    for_each_node(*module.graph, [&](const ir::Node& node) { applies = applies || pass->may_apply(node); });
    if (applies) pass->run(module);
    if (observer) observer(pass->name, module);
  }
}

}  // namespace ranvier::passes
