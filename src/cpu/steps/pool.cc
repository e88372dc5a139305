#include "cpu/kernels/pool.h"

#include "cpu/steps/dense.h"
#include "cpu/thread_pool.h"

namespace ranvier::cpu {
namespace {

class PoolKernel final : public runtime::CopyableKernel<PoolKernel> {
 public:
  explicit PoolKernel(const StepSource& source) : pool_(source.pool), attributes_(source.node.op.as<ir::Pool>()) {}

  std::string_view name() const override { return "pool"; }

  void bind(runtime::Launch& launch) override {
    job_ = {.pooling = attributes_.pooling,
            .axes = window_axes(attributes_.window, attributes_.kernel, launch),
            .channels = launch.inputs[0].dim(-1),
            .x_strides = strides_of(launch.inputs[0]),
            .y_strides = strides_of(launch.outputs[0])};
  }

  void run(runtime::Launch& launch) override {
    job_.x = launch.inputs[0].data<float>();
    job_.y = launch.outputs[0].data<float>();
    const int64_t lines = launch.outputs[0].dim(0) * job_.axes[0].output * job_.axes[1].output;
    // Two cycles for each cache line that is read, and some to place each window.
    const int64_t line_cycles = job_.axes[2].output * (tap_count(job_.axes) * divide_up(job_.channels, 8) + 20);
    pool_.parallel_ranges(lines, line_cycles, [this](int64_t begin, int64_t end, int /*worker*/) {
      pool_lines(job_, {begin, end});
    });
  }

 private:
  ThreadPool& pool_;
  ir::Pool attributes_;
  Pooler job_;
};

std::optional<plan::Support> support(const ir::Node& node) {
  // The result of ArgMax is not float32.
  if (!is_all_float32(node) || node.op.as<ir::Pool>().kernel.size() > kSpatialAxes) return std::nullopt;
  return plan::Support{{plan::Layout::Rows}, plan::Layout::Rows};
}

std::unique_ptr<runtime::Kernel> compile(const StepSource& source) { return std::make_unique<PoolKernel>(source); }

}  // namespace

const StepKind kPoolStep{support, compile};

}  // namespace ranvier::cpu
