#include "cpu/steps/plugin.h"

#include "plugins/invoker.h"

namespace ranvier::cpu {
namespace {

class PluginKernel final : public runtime::CopyableKernel<PluginKernel> {
 public:
  explicit PluginKernel(const ir::Node& node)
      : node_(node), invoker_(*plugins::Invoker::of(node)), room_(invoker_.room()) {}

  std::string_view name() const override { return "plugin"; }
  void run(runtime::Launch& launch) override { invoker_.run(node_, launch, room_); }

 private:
  const ir::Node& node_;
  const plugins::Invoker& invoker_;
  plugins::Invoker::Room room_;
};

std::optional<plan::Support> support(const ir::Node& node) {
  return plugins::Invoker::of(node) ? std::optional(plan::Support{}) : std::nullopt;
}

std::unique_ptr<runtime::Kernel> compile(const StepSource& source) {
  return std::make_unique<PluginKernel>(source.node);
}

}  // namespace

const StepKind kPluginStep{support, compile};

}  // namespace ranvier::cpu
