#include <utility>

#include "cpu/kernels/padding.h"
#include "cpu/kernels/product.h"
#include "cpu/steps/conv.h"
#include "cpu/steps/packed_weights.h"

namespace ranvier::cpu {
namespace {

using runtime::Launch;

void pack(ThreadPool& pool, const FilterShape& filters, const Panels& panels, const float* weights, float* packed) {
  const int64_t groups = filters.count / panels.columns;
  pool.parallel_ranges(groups * panels.count, panels.depth * panels.width, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t group = i / panels.count;
      panels.pack_filters(i % panels.count, weights + group * panels.columns * panels.depth, filters.taps,
                          packed + group * panels.size());
    }
  });
}

// Each output pixel is a row of a product, and each tap of its window a segment of that row. Where windows reach into
// the padding, or the channels are not dense, a task first copies the image into its own cache, a band at a time.
class DirectConv final : public runtime::CopyableKernel<DirectConv> {
 public:
  explicit DirectConv(const StepSource& source)
      : pool_(source.pool),
        attributes_(source.node.op.as<ir::Conv>()),
        filters_(source.node),
        epilogue_(source),
        band_axis_(kSpatialAxes - static_cast<int>(filters_.kernel.size())),
        segments_(filters_.taps) {
    product_.panels = Panels(filters_.depth(), filters_.count / groups());
    if (source.node.inputs[1]->is_constant) packed_ = packed_filter_panels(source, product_.panels);
  }

  std::string_view name() const override {
    return groups() > 1 ? "conv.grouped" : filters_.taps == 1 ? "conv.pointwise" : "conv.direct";
  }

  void bind(Launch& launch) override {
    axes_ = window_axes(attributes_.window, filters_.kernel, launch);
    x_strides_ = strides_of(launch.inputs[0]);
    copies_ = x_strides_.channel != 1 || std::any_of(axes_.begin(), axes_.end(), [](const WindowAxis& axis) {
                return axis.before > 0 || axis.span(axis.output) > axis.input;
              });
    ImageStrides source = x_strides_;
    int64_t band_floats = 0;
    if (copies_) {
      choose_bands();
      source = box_of({0, band_slices_}).strides();
      band_floats = std::exchange(source.image, 0);
      slice_step_ = source.spatial[band_axis_] * axes_[band_axis_].stride;
    }
    bind_rows(launch, source);
    bind_segments(source);
    // Each task takes all groups of its pixels, which lie side by side.
    const Panels& panels = product_.panels;
    split_ = ProductSplit(pool_, 1, product_.rows.count(), Panels(panels.depth * groups(), panels.columns));
    workspace_.reserve(launch, packed_ ? 0 : groups() * panels.size(), band_floats,
                       split_.tasks() > 1 ? pool_.size() : 1);
  }

  void run(Launch& launch) override {
    if (!packed_) pack(pool_, filters_, product_.panels, launch.inputs[1].data<float>(), workspace_.shared(launch));
    const Product::Operands operands{.a = launch.inputs[0].data<float>(),
                                     .b = packed_ ? packed_.get() : workspace_.shared(launch),
                                     .c = launch.outputs[0].data<float>(),
                                     .addend = epilogue_.addend_data(launch),
                                     .finish = &epilogue_.finish()};
    pool_.parallel_for(split_.tasks(), [&](int64_t task, int worker) {
      const ProductSplit::Share share = split_.share(task);
      copies_ ? multiply_bands(operands, share, workspace_.of(launch, worker))
              : multiply_groups(operands, share.rows, share.panels);
    });
  }

 private:
  int64_t groups() const { return attributes_.groups; }

  // A slice is the outputs at one position of the first spatial axis, and a band is some slices.
  void choose_bands() {
    slice_rows_ = 1;
    for (int axis = band_axis_ + 1; axis < kSpatialAxes; ++axis) slice_rows_ *= axes_[axis].output;
    const WindowAxis& axis = axes_[band_axis_];
    const int64_t fitting = cache_bytes() / 4 / sizeof(float) / box_of({0, 1}).strides().spatial[band_axis_];
    // Each band reads all the weights, which takes longer than the arithmetic of fewer rows than this.
    constexpr int64_t kLeastRows = 128;
    const int64_t slices = std::max((fitting - axis.span(1)) / axis.stride + 1, divide_up(kLeastRows, slice_rows_));
    band_slices_ = std::min(slices, axis.output);
  }

  ImageBox box_of(Interval slices) const {
    ImageBox box{{}, filters_.channels * groups()};
    for (int i = 0; i < kSpatialAxes; ++i) {
      const Interval outputs = i == band_axis_ ? slices : Interval{0, axes_[i].output};
      box.ranges[i] = {axes_[i].origin(outputs.begin), axes_[i].origin(outputs.begin) + axes_[i].span(outputs.size())};
    }
    return box;
  }

  void bind_rows(const Launch& launch, const ImageStrides& source) {
    const ImageStrides y = strides_of(launch.outputs[0]);
    const ImageStrides addend = epilogue_.addend_strides(launch);
    product_.rows.clear();
    product_.rows.add_axis(launch.outputs[0].dim(0), {source.image, y.image, addend.image});
    for (int i = 0; i < kSpatialAxes; ++i) {
      product_.rows.add_axis(axes_[i].output, {source.spatial[i] * axes_[i].stride, y.spatial[i], addend.spatial[i]});
    }
  }

  void bind_segments(const ImageStrides& source) {
    const auto step = [&](int axis) { return source.spatial[axis] * axes_[axis].dilation; };
    const int64_t row_segments = step(2) == filters_.channels ? 1 : axes_[2].kernel;
    size_t count = 0;
    for (int64_t d = 0; d < axes_[0].kernel; ++d) {
      for (int64_t h = 0; h < axes_[1].kernel; ++h) {
        for (int64_t w = 0; w < row_segments; ++w) segments_[count++] = d * step(0) + h * step(1) + w * step(2);
      }
    }
    product_.segments = {segments_.data(), count};
  }

  void multiply_groups(Product::Operands operands, Interval rows, Interval panels) const {
    for (int64_t group = 0; group < groups(); ++group) {
      product_.multiply(operands, rows, panels);
      operands.a += filters_.channels;
      operands.b += product_.panels.size();
      operands.first_column += product_.panels.columns;
    }
  }

  void multiply_bands(Product::Operands operands, const ProductSplit::Share& share, float* copy) const {
    const float* x = operands.a;
    const int64_t image_rows = slice_rows_ * axes_[band_axis_].output;
    for (int64_t image = share.rows.begin / image_rows; image * image_rows < share.rows.end; ++image) {
      const int64_t base = image * image_rows;
      const Interval rows{std::max<int64_t>(share.rows.begin - base, 0), std::min(share.rows.end - base, image_rows)};
      const Interval slices{rows.begin / slice_rows_, divide_up(rows.end, slice_rows_)};
      const int64_t bands = divide_up(slices.size(), band_slices_);
      for (int64_t index = 0; index < bands; ++index) {
        const Interval band = slices.part(index, bands);
        copy_padded_box(x + image * x_strides_.image, x_strides_, axes_, box_of(band), copy);
        operands.a = copy - band.begin * slice_step_;
        const Interval band_rows{base + std::max(rows.begin, band.begin * slice_rows_),
                                 base + std::min(rows.end, band.end * slice_rows_)};
        multiply_groups(operands, band_rows, share.panels);
      }
    }
  }

  ThreadPool& pool_;
  ir::Conv attributes_;
  FilterShape filters_;
  CompiledEpilogue epilogue_;
  int band_axis_;
  PackedWeights packed_;  // null where the weights are not constant

  WindowAxes axes_;
  ImageStrides x_strides_;
  bool copies_ = false;
  int64_t slice_rows_ = 0;
  int64_t slice_step_ = 0;  // in the copy
  int64_t band_slices_ = 0;
  Ints segments_;
  Product product_;
  ProductSplit split_;
  Workspace workspace_;
};

}  // namespace

PackedWeights packed_filter_panels(const StepSource& source, const Panels& panels) {
  const FilterShape filters(source.node);
  const Tensor weights = source.constants(*source.node.inputs[1]);
  const int64_t floats = filters.count / panels.columns * panels.size();
  const Ints layout{kFilterPanels, filters.count, filters.channels, filters.taps, panels.columns, panels.width, floats};
  return pack_weights(weights, layout, floats,
                      [&](float* to) { pack(source.pool, filters, panels, weights.as<float>(), to); });
}

std::unique_ptr<runtime::Kernel> compile_direct_conv(const StepSource& source) {
  return std::make_unique<DirectConv>(source);
}

}  // namespace ranvier::cpu
