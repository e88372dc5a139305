#include "cuda/plugin_step.h"

#include "plugins/invoker.h"

namespace ranvier::cuda {
namespace {

class PluginStep final : public CopyableStep<PluginStep> {
 public:
  PluginStep(const ir::Node& node, const plugins::Invoker& invoker)
      : node_(node), invoker_(invoker), room_(invoker.room()) {}

  std::string_view name() const override { return "plugin"; }
  // It takes plain pointers. A step that decides sizes is never recorded, so its operands never move.
  bool calls_library() const override { return node_.symbols.empty(); }
  void enqueue(Launch& launch) override { invoker_.run(node_, launch, room_, launch.stream()); }

 private:
  const ir::Node& node_;
  const plugins::Invoker& invoker_;
  plugins::Invoker::Room room_;
};

}  // namespace

std::unique_ptr<Step> plugin_step(const ir::Node& node) {
  const plugins::Invoker* invoker = plugins::Invoker::of(node);
  return invoker != nullptr && invoker->runs_on_cuda() ? std::make_unique<PluginStep>(node, *invoker) : nullptr;
}

}  // namespace ranvier::cuda
