#include <cstring>

#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/product.h"
#include "cpu/steps/conv.h"

namespace ranvier::cpu {
namespace {

using runtime::Launch;

// A pointwise convolution and the depthwise one that reads it. The image between them, the largest in such a network,
// is never whole: a task makes a band of rows of some channels in its own cache, and filters that at once.
class ExpandedConv final : public runtime::CopyableKernel<ExpandedConv> {
 public:
  ExpandedConv(const StepSource& source, const StepSource& expansion)
      : pool_(source.pool),
        window_(source.node.op.as<ir::Conv>().window),
        filters_(source.node),
        epilogue_(source),
        expansion_epilogue_(expansion),
        panels_(FilterShape(expansion.node).channels, filters_.count),
        expansion_weights_(packed_filter_panels(expansion, panels_)),
        depthwise_weights_(packed_depthwise_filters(source)),
        strip_panels_(Depthwise::kBandChannels / panels_.width),
        strips_(divide_up(panels_.count, strip_panels_)) {}

  std::string_view name() const override { return "conv.expanded"; }

  void bind(Launch& launch) override {
    job_ = {.axes = window_axes(window_, filters_.kernel, launch),
            .y_strides = strides_of(launch.outputs[0]),
            .addend_strides = epilogue_.addend_strides(launch),
            .reads_band = true,
            .weights = depthwise_weights_.get(),
            .finish = epilogue_.finish()};
    const WindowAxis& down = job_.axes[1];
    const WindowAxis& across = job_.axes[2];
    row_floats_ = Depthwise::band_width(across) * Depthwise::kBandChannels;
    job_.x_strides = {0, {0, row_floats_, Depthwise::kBandChannels}};

    const ImageStrides x = strides_of(launch.inputs[0]);
    product_.panels = panels_;
    product_.rows.clear();
    product_.rows.add_axis(down.input, {x.spatial[1], row_floats_, 0});
    product_.rows.add_axis(across.input, {x.spatial[2], Depthwise::kBandChannels, 0});
    image_stride_ = x.image;

    const int64_t fitting = cache_bytes() / 4 / sizeof(float) / row_floats_;
    band_lines_ = std::clamp<int64_t>((fitting - down.span(1)) / down.stride + 1, 1, down.output);
    workspace_.reserve(launch, 0, down.span(band_lines_) * row_floats_, pool_.size());

    // Threads that share the lines make the rows between their parts twice. Where that costs more than a twelfth,
    // they share the channels.
    lines_ = launch.outputs[0].dim(0) * down.output;
    const int64_t cycles = launch.inputs[0].dim(0) * product_cycles(down.input * across.input, panels_) +
                           lines_ * across.output * filters_.count * filters_.taps / kDepthwiseBlock;
    const int64_t threads = std::min<int64_t>(pool_.tasks_for(cycles), pool_.size());
    const bool by_lines = 12 * (down.kernel - down.stride) * threads <= 2 * lines_ * down.stride;
    strip_parts_ = by_lines ? 1 : std::min(threads, strips_);
    line_parts_ = std::min(threads / strip_parts_, lines_);
  }

  void run(Launch& launch) override {
    pool_.parallel_for(line_parts_ * strip_parts_, [&](int64_t task, int worker) {
      const Interval lines = Interval{0, lines_}.part(task / strip_parts_, line_parts_);
      const Interval panels = Interval{0, panels_.count}.part(task % strip_parts_, strip_parts_);
      const int64_t height = job_.axes[1].output;
      float* band = workspace_.of(launch, worker);
      clear_margins(band);
      for (int64_t image = lines.begin / height; image * height < lines.end; ++image) {
        const Interval own{std::max<int64_t>(lines.begin - image * height, 0),
                           std::min(lines.end - image * height, height)};
        for (int64_t first = panels.begin; first < panels.end; first += strip_panels_) {
          convolve_strip(launch, image, own, {first, std::min(first + strip_panels_, panels.end)}, band);
        }
      }
    });
  }

 private:
  void clear_margins(float* band) const {
    const WindowAxis& across = job_.axes[2];
    for (int64_t row = 0; row < job_.axes[1].span(band_lines_); ++row, band += row_floats_) {
      std::fill_n(band, across.before * Depthwise::kBandChannels, 0.0f);
      std::fill(band + (across.before + across.input) * Depthwise::kBandChannels, band + row_floats_, 0.0f);
    }
  }

  // Some lines of one image, in the channels of some panels.
  void convolve_strip(const Launch& launch, int64_t image, Interval lines, Interval panels, float* band) const {
    const WindowAxis& down = job_.axes[1];
    const WindowAxis& across = job_.axes[2];
    Depthwise job = job_;
    job.channels = {panels.begin * panels_.width, std::min(panels.end * panels_.width, filters_.count)};
    job.y = launch.outputs[0].data<float>();
    job.addend = epilogue_.addend_data(launch);
    Interval held;  // the rows in the band
    const int64_t bands = divide_up(lines.size(), band_lines_);
    for (int64_t index = 0; index < bands; ++index) {
      const Interval part = lines.part(index, bands);
      const int64_t top = down.origin(part.begin);
      const Interval rows{std::clamp<int64_t>(top, 0, down.input),
                          std::clamp<int64_t>(top + down.span(part.size()), 0, down.input)};
      const int64_t kept = std::max<int64_t>(0, held.end - rows.begin);
      if (kept > 0)
        std::memmove(band, band + (rows.begin - held.begin) * row_floats_, kept * row_floats_ * sizeof(float));
      held = rows;
      // Where the image's first element would lie.
      float* origin = band + (across.before * Depthwise::kBandChannels - rows.begin * row_floats_ - job.channels.begin);
      product_.multiply({.a = launch.inputs[0].data<float>() + image * image_stride_,
                         .b = expansion_weights_.get(),
                         .c = origin,
                         .finish = &expansion_epilogue_.finish()},
                        {(rows.begin + kept) * across.input, rows.end * across.input}, panels);
      job.x = origin;
      convolve_depthwise(job, {image * down.output + part.begin, image * down.output + part.end});
    }
  }

  ThreadPool& pool_;
  ir::Window window_;
  FilterShape filters_;
  CompiledEpilogue epilogue_;
  CompiledEpilogue expansion_epilogue_;
  Panels panels_;
  PackedWeights expansion_weights_;
  PackedWeights depthwise_weights_;
  int64_t strip_panels_;  // as many as fit a pixel of the band
  int64_t strips_;

  Depthwise job_;
  Product product_;  // of one image
  int64_t image_stride_ = 0;
  int64_t row_floats_ = 0;
  int64_t band_lines_ = 0;
  int64_t lines_ = 0;
  int64_t line_parts_ = 1;
  int64_t strip_parts_ = 1;
  Workspace workspace_;
};

}  // namespace

std::unique_ptr<runtime::Kernel> compile_expanded_conv(const StepSource& source) {
  const plan::Prologue& prologue = source.prologue;
  return std::make_unique<ExpandedConv>(source,
                                        StepSource{*prologue.node, prologue.epilogue, source.constants, source.pool});
}

}  // namespace ranvier::cpu
