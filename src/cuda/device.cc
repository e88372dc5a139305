#include "cuda/device.h"

#include "cuda/execution/queue.h"
#include "cuda/facilities.h"
#include "cuda/library.h"
#include "cuda/nvrtc.h"
#include "cuda/plugin_step.h"
#include "cuda/schedule/schedule.h"
#include "cuda/steps/steps.h"

namespace ranvier::cuda {
namespace {

constexpr const char* kMadeFor = "made for";
constexpr std::array kPrecisions{"fp32", "tf32", "fp16", "bf16"};
constexpr std::array kComponents{Component::Driver, Component::Nvrtc, Component::CublasLt, Component::Cudnn};

// All that cubins and tuned choices depend on.
std::string identity_of(const Hardware& hardware, Precision precision) {
  const auto version = [](Component component, const char* function) {
    return reinterpret_cast<size_t (*)()>(library(component).require(function))();
  };
  return fmt::format("Ranvier {}, {}, {}, sm_{} x {}, NVRTC {}, cuBLASLt {}, cuDNN {}", RANVIER_VERSION,
                     kPrecisions[static_cast<size_t>(precision)], hardware.name, hardware.architecture,
                     hardware.multiprocessors, nvrtc_version(), version(Component::CublasLt, "cublasLtGetVersion"),
                     version(Component::Cudnn, "cudnnGetVersion"));
}

// Lists, boxes and callbacks are the host's.
bool has_only_tensors(const ir::Node& node) {
  const auto is_tensor = [](const auto& value) { return value->type.is_tensor(); };
  return std::ranges::all_of(node.inputs, is_tensor) && std::ranges::all_of(node.outputs, is_tensor) &&
         !node.op.is<ir::Call>() && !node.op.is<ir::Unbox>();
}

class CudaDevice final : public runtime::Device {
 public:
  CudaDevice(const Card& card, std::string identity, DeviceOptions options)
      : identity_(std::move(identity)),
        took_caches_(!options.saved.empty()),
        facilities_(std::make_shared<Facilities>(card, std::move(options))) {}

  void specialize(ir::Module& module) const override { cuda::specialize(module, *facilities_); }
  bool wants_tuning() const override { return !took_caches_ && facilities_->options.tuning_seconds > 0; }

  plan::Support support(const ir::Node& node) const override {
    return has_only_tensors(node) ? support_of(node, *facilities_).value_or(plan::Support{}) : plan::Support{};
  }
  bool places_results() const override { return true; }

  std::unique_ptr<runtime::Kernel> compile(const plan::Task& task,
                                           const runtime::ConstantSource& constants) const override {
    if (task.kind == plan::Task::Kind::Node && !has_only_tensors(*task.node)) return plugin_step(*task.node);
    return compile_step(task, constants, *facilities_);
  }

  void finish(runtime::CompiledProgram& program, const runtime::ConstantSource& constants) const override {
    program.schedule = std::make_unique<Schedule>(program, facilities_, constants);
    facilities_->kernels.build(facilities_->options.threads, facilities_->options.poll);
  }

  runtime::DeviceMemory allocate(size_t bytes) const override { return facilities_->card.allocate(bytes); }
  runtime::DeviceMemory upload(const Tensor& constant) const override { return facilities_->upload(constant); }
  void copy(std::byte* to, const std::byte* from, size_t bytes) const override {
    facilities_->card.copy(to, from, bytes);
  }

  std::shared_ptr<void> activate() const override { return std::make_shared<Card::Use>(facilities_->card); }
  std::shared_ptr<runtime::Queue> make_queue(runtime::Allowance& allowance) const override {
    return std::make_shared<Queue>(facilities_, allowance);
  }

  runtime::Caches caches() const override {
    runtime::Caches caches{{kMadeFor, identity_}};
    facilities_->kernels.save(caches);
    facilities_->choices.save(caches);
    return caches;
  }

 private:
  std::string identity_;
  bool took_caches_;
  std::shared_ptr<const Facilities> facilities_;
};

}  // namespace

std::shared_ptr<const runtime::Device> make_device(DeviceOptions options) {
  const Card& card = Card::open(options.ordinal);
  std::string identity = identity_of(card.hardware(), options.precision);
  if (options.saved[kMadeFor] != identity) options.saved.clear();
  options.use_conditionals &= options.use_graphs && driver().has_conditionals;
  if (options.inform) {
    options.inform(fmt::format("using {}, driver {}", identity, driver().version));
    for (const Component component : kComponents) options.inform("opened " + library(component).path());
  }
  return std::make_shared<CudaDevice>(card, std::move(identity), std::move(options));
}

std::vector<std::string> usable_gpus() {
  try {
    std::vector<std::string> names;
    bool any = false;
    for (int ordinal = 0; ordinal < Card::count(); ++ordinal) {
      const Hardware hardware = Card::describe(ordinal);
      names.push_back(hardware.name);
      any |= Card::is_supported(hardware);
    }
    if (!any) return {};
    for (const Component component : kComponents) library(component);
    return names;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace ranvier::cuda
