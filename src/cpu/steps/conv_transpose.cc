#include "cpu/kernels/padding.h"
#include "cpu/kernels/product.h"
#include "cpu/steps/conv.h"
#include "cpu/steps/packed_weights.h"

namespace ranvier::cpu {
namespace {

using runtime::Launch;
using Position = std::array<int64_t, kSpatialAxes>;

// Before the padding is cut off, tap t of input i goes to output i * stride + t * dilation. So the outputs with one
// remainder by the stride, a phase, are an ordinary convolution of the input with some of the taps.
class TransposedConv final : public runtime::CopyableKernel<TransposedConv> {
 public:
  explicit TransposedConv(const StepSource& source)
      : pool_(source.pool),
        attributes_(source.node.op.as<ir::ConvTranspose>()),
        filters_(source.node),
        epilogue_(source) {
    const size_t skipped = kSpatialAxes - filters_.kernel.size();
    for (size_t i = 0; i < filters_.kernel.size(); ++i) {
      axes_[skipped + i] = {.kernel = filters_.kernel[i],
                            .stride = attributes_.window.strides[i],
                            .dilation = attributes_.window.dilations[i]};
    }
    deal_taps();
    Ints layout{kPhaseFilters, groups(), filters_.count, filters_.channels, machine_tiles().lanes};
    for (const WindowAxis& axis : axes_) layout.insert(layout.end(), {axis.kernel, axis.stride, axis.dilation});
    int64_t floats = 0;
    for (Phase& phase : phases_) {
      phase.product.panels = Panels(std::ssize(phase.taps) * group_inputs(), filters_.channels);
      phase.packed_offset = floats;
      floats += groups() * phase.product.panels.size();
    }
    const Tensor weights = source.constants(*source.node.inputs[1]);
    packed_ = pack_weights(weights, layout, floats, [&](float* to) { pack(weights.as<float>(), to); });
  }

  std::string_view name() const override { return "conv_transpose"; }

  void bind(Launch& launch) override {
    axes_ = window_axes(attributes_.window, filters_.kernel, launch);
    box_.channels = filters_.count;
    for (int i = 0; i < kSpatialAxes; ++i) {
      const WindowAxis& axis = axes_[i];
      box_.ranges[i] = {divide_down(axis.before, axis.stride) - reach(i, axis.kernel - 1),
                        divide_down(axis.before + axis.output - 1, axis.stride) + 1};
    }
    for (Phase& phase : phases_) bind_phase(phase, launch);
    launch.reserve_scratch(launch.inputs[0].dim(0) * box_.strides().image * sizeof(float));
  }

  void run(Launch& launch) override {
    const runtime::Operand& x = launch.inputs[0];
    auto* padded = reinterpret_cast<float*>(launch.scratch());
    const ImageStrides x_strides = strides_of(x);
    for (int64_t image = 0; image < x.dim(0); ++image) {
      copy_padded_box(x.data<float>() + image * x_strides.image, x_strides, axes_, box_,
                      padded + image * box_.strides().image);
    }
    const float* addend = epilogue_.addend_data(launch);
    for (const Phase& phase : phases_) {
      const Panels& panels = phase.product.panels;
      pool_.parallel_for(phase.split.tasks(), [&](int64_t task, int /*worker*/) {
        const ProductSplit::Share share = phase.split.share(task);
        for (int64_t group = share.products.begin; group < share.products.end; ++group) {
          phase.product.multiply({.a = padded + phase.x_offset + group * group_inputs(),
                                  .b = packed_.get() + phase.packed_offset + group * panels.size(),
                                  .c = launch.outputs[0].data<float>() + phase.y_offset,
                                  .addend = addend ? addend + phase.addend_offset : nullptr,
                                  .finish = &epilogue_.finish(),
                                  .first_column = group * panels.columns},
                                 share.rows, share.panels);
        }
      });
    }
  }

 private:
  struct Phase {
    Position remainder;
    std::vector<Position> taps;
    int64_t packed_offset = 0;

    Ints segments;
    int64_t x_offset = 0;
    int64_t y_offset = 0;
    int64_t addend_offset = 0;
    Product product;
    ProductSplit split;
  };

  static int64_t divide_down(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0); }

  static Position position_in(const Position& sizes, int64_t index) {
    return {index / sizes[2] / sizes[1], index / sizes[2] % sizes[1], index % sizes[2]};
  }

  int64_t groups() const { return attributes_.groups; }
  int64_t group_inputs() const { return filters_.count / groups(); }
  // How many inputs back a tap reads.
  int64_t reach(int axis, int64_t tap) const { return tap * axes_[axis].dilation / axes_[axis].stride; }

  void deal_taps() {
    const Position strides{axes_[0].stride, axes_[1].stride, axes_[2].stride};
    phases_.resize(element_count(strides));
    for (size_t index = 0; index < phases_.size(); ++index) phases_[index].remainder = position_in(strides, index);
    for (int64_t index = 0; index < filters_.taps; ++index) {
      const Position tap = position_in({axes_[0].kernel, axes_[1].kernel, axes_[2].kernel}, index);
      int64_t phase = 0;
      for (int i = 0; i < kSpatialAxes; ++i) phase = phase * strides[i] + tap[i] * axes_[i].dilation % strides[i];
      phases_[phase].taps.push_back(tap);
      phases_[phase].segments.push_back(0);
    }
  }

  void pack(const float* weights, float* packed) const {
    const int64_t outputs = filters_.channels;
    for (const Phase& phase : phases_) {
      const Panels& panels = phase.product.panels;
      std::vector<float> matrix(panels.depth * outputs);
      for (int64_t group = 0; group < groups(); ++group) {
        float* to = matrix.data();
        for (const Position& tap : phase.taps) {
          const float* from = weights + group * group_inputs() * outputs * filters_.taps +
                              (tap[0] * axes_[1].kernel + tap[1]) * axes_[2].kernel + tap[2];
          for (int64_t i = 0; i < group_inputs() * outputs; ++i) *to++ = from[i * filters_.taps];
        }
        panels.pack_all({matrix.data(), outputs, 1}, packed + phase.packed_offset + group * panels.size());
      }
    }
  }

  void bind_phase(Phase& phase, const Launch& launch) const {
    const ImageStrides x = box_.strides();
    const ImageStrides y = strides_of(launch.outputs[0]);
    const ImageStrides addend = epilogue_.addend_strides(launch);
    phase.x_offset = phase.y_offset = phase.addend_offset = 0;
    phase.product.rows.clear();
    phase.product.rows.add_axis(launch.outputs[0].dim(0), {x.image, y.image, addend.image});
    for (int i = 0; i < kSpatialAxes; ++i) {
      const WindowAxis& axis = axes_[i];
      const int64_t first_input = -divide_down(phase.remainder[i] - axis.before, axis.stride);
      const int64_t first_output = first_input * axis.stride + phase.remainder[i] - axis.before;
      phase.x_offset += (first_input - box_.ranges[i].begin) * x.spatial[i];
      phase.y_offset += first_output * y.spatial[i];
      phase.addend_offset += first_output * addend.spatial[i];
      phase.product.rows.add_axis(divide_up(axis.output - first_output, axis.stride),
                                  {x.spatial[i], y.spatial[i] * axis.stride, addend.spatial[i] * axis.stride});
    }
    for (size_t index = 0; index < phase.taps.size(); ++index) {
      phase.segments[index] = 0;
      for (int i = 0; i < kSpatialAxes; ++i) phase.segments[index] -= reach(i, phase.taps[index][i]) * x.spatial[i];
    }
    phase.product.segments = phase.segments;
    phase.split = ProductSplit(pool_, groups(), phase.product.rows.count(), phase.product.panels);
  }

  ThreadPool& pool_;
  ir::ConvTranspose attributes_;
  FilterShape filters_;  // a filter for each input channel
  CompiledEpilogue epilogue_;
  WindowAxes axes_;
  ImageBox box_;  // the part of the input, and of the zeros around it, that is read
  std::vector<Phase> phases_;
  PackedWeights packed_;
};

std::optional<plan::Support> support(const ir::Node& node) {
  if (!has_plain_filters(node) || !node.inputs[1]->is_constant) return std::nullopt;
  // A stride beyond the kernel makes phases of nothing but zeros, with no bound on their number.
  const Ints& strides = node.op.as<ir::ConvTranspose>().window.strides;
  const Ints kernel = FilterShape(node).kernel;
  if (!std::equal(strides.begin(), strides.end(), kernel.begin(), [](int64_t s, int64_t k) { return s <= k + 1; })) {
    return std::nullopt;
  }
  return plan::Support{{plan::Layout::Strided, plan::Layout::Packed}, plan::Layout::Rows, fused_activations()};
}

std::unique_ptr<runtime::Kernel> compile(const StepSource& source) { return std::make_unique<TransposedConv>(source); }

}  // namespace

const StepKind kConvTransposeStep{support, compile};

}  // namespace ranvier::cpu
