#include "cpu/device.h"

#include <cstring>

#include "cpu/copy.h"
#include "cpu/formula.h"
#include "cpu/steps/step.h"
#include "cpu/thread_pool.h"

namespace ranvier::cpu {
namespace {

class Device final : public runtime::Device {
 public:
  explicit Device(int threads) : pool_(threads) {}

  plan::Support support(const ir::Node& node) const override { return fast_support(node).value_or(plan::Support{}); }

  bool takes_prologue(const ir::Node& node, const ir::Node& before) const override {
    const StepKind* kind = step_for(node.op.kind());
    return kind && kind->takes_prologue && kind->takes_prologue(node, before);
  }

  std::unique_ptr<runtime::Kernel> compile(const plan::Task& task,
                                           const runtime::ConstantSource& constants) const override {
    if (task.kind == plan::Task::Kind::Copy) return make_copy_kernel(pool_);
    if (task.kind == plan::Task::Kind::Formula) return make_formula_kernel(task.formula, pool_);
    if (!fast_support(*task.node)) return nullptr;
    return step_for(task.node->op.kind())->compile({*task.node, task.epilogue, constants, pool_, task.prologue});
  }

  runtime::DeviceMemory allocate(size_t bytes) const override {
    const auto memory = std::make_shared<HostMemory>(bytes);
    return {memory, memory->data()};
  }

  runtime::DeviceMemory upload(const Tensor& constant) const override {
    const Tensor kept = constant.kept();
    return {kept.owner, kept.data};
  }

  void copy(std::byte* to, const std::byte* from, size_t bytes) const override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }

 private:
  static std::optional<plan::Support> fast_support(const ir::Node& node) {
    const StepKind* kind = step_for(node.op.kind());
    return kind ? kind->support(node) : std::nullopt;
  }

  mutable ThreadPool pool_;
};

}  // namespace

std::shared_ptr<const runtime::Device> make_device(std::optional<int> threads) {
  return std::make_shared<Device>(threads ? *threads : available_threads());
}

}  // namespace ranvier::cpu
