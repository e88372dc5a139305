#include "cpu/kernels/depthwise.h"
#include "cpu/steps/conv.h"
#include "cpu/steps/packed_weights.h"
#include "cpu/thread_pool.h"

namespace ranvier::cpu {
namespace {

class DepthwiseConv final : public runtime::CopyableKernel<DepthwiseConv> {
 public:
  explicit DepthwiseConv(const StepSource& source)
      : pool_(source.pool), window_(source.node.op.as<ir::Conv>().window), filters_(source.node), epilogue_(source) {
    if (source.node.inputs[1]->is_constant) packed_ = packed_depthwise_filters(source);
  }

  std::string_view name() const override { return filters_.channels == 1 ? "conv.depthwise" : "conv.narrow_groups"; }

  void bind(runtime::Launch& launch) override {
    job_ = {.axes = window_axes(window_, filters_.kernel, launch),
            .channels = {0, filters_.count},
            .members = static_cast<int>(filters_.channels),
            .x_strides = strides_of(launch.inputs[0]),
            .y_strides = strides_of(launch.outputs[0]),
            .addend_strides = epilogue_.addend_strides(launch),
            .weights = packed_.get(),
            .finish = epilogue_.finish()};
    if (!packed_) launch.reserve_scratch(packed_size() * sizeof(float));
  }

  void run(runtime::Launch& launch) override {
    if (!packed_) {
      auto* packed = reinterpret_cast<float*>(launch.scratch());
      pack_depthwise(launch.inputs[1].data<float>(), filters_.count, filters_.depth(), packed);
      job_.weights = packed;
    }
    job_.x = launch.inputs[0].data<float>();
    job_.y = launch.outputs[0].data<float>();
    job_.addend = epilogue_.addend_data(launch);
    const int64_t lines = launch.outputs[0].dim(0) * job_.axes[0].output * job_.axes[1].output;
    const int64_t line_cycles =
        job_.axes[2].output * divide_up(filters_.count, kDepthwiseBlock) * (filters_.depth() + 4);
    pool_.parallel_ranges(lines, line_cycles, [this](int64_t begin, int64_t end, int /*worker*/) {
      convolve_depthwise(job_, {begin, end});
    });
  }

 private:
  int64_t packed_size() const { return packed_depthwise_size(filters_.count, filters_.depth()); }

  ThreadPool& pool_;
  ir::Window window_;
  FilterShape filters_;
  CompiledEpilogue epilogue_;
  PackedWeights packed_;  // null where the weights are not constant
  Depthwise job_;
};

}  // namespace

PackedWeights packed_depthwise_filters(const StepSource& source) {
  const FilterShape filters(source.node);
  const Tensor weights = source.constants(*source.node.inputs[1]);
  return pack_weights(weights, {kDepthwiseFilters, filters.count, filters.depth()},
                      packed_depthwise_size(filters.count, filters.depth()),
                      [&](float* to) { pack_depthwise(weights.as<float>(), filters.count, filters.depth(), to); });
}

std::unique_ptr<runtime::Kernel> compile_depthwise_conv(const StepSource& source) {
  return std::make_unique<DepthwiseConv>(source);
}

}  // namespace ranvier::cpu
