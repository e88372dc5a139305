#include "cpu/kernels/product.h"
#include "cpu/kernels/winograd.h"
#include "cpu/steps/conv.h"
#include "cpu/steps/packed_weights.h"

namespace ranvier::cpu {
namespace {

using runtime::Launch;

constexpr int64_t kLineFloats = 16;

// Each task takes its patches a block at a time through all three stages, so that what is transformed stays in its own
// cache and no thread waits for another. A panel of the packed filters is [points][channels][width].
class WinogradConv final : public runtime::CopyableKernel<WinogradConv> {
 public:
  WinogradConv(const StepSource& source, int side)
      : pool_(source.pool),
        window_(source.node.op.as<ir::Conv>().window),
        filters_(source.node),
        epilogue_(source),
        transforms_(winograd_transforms(side)),
        panels_(transforms_.points() * filters_.channels, filters_.count),
        padded_channels_(round_up(filters_.channels, panels_.tiles->lanes)) {
    const Tensor weights = source.constants(*source.node.inputs[1]);
    const Ints layout{kWinogradFilters, side, filters_.count, filters_.channels, panels_.width, panels_.size()};
    packed_ = pack_weights(weights, layout, panels_.size(), [&](float* to) { pack(weights.as<float>(), to); });
  }

  std::string_view name() const override { return transforms_.side == 4 ? "conv.winograd4" : "conv.winograd2"; }

  void bind(Launch& launch) override {
    axes_ = window_axes(window_, filters_.kernel, launch);
    x_strides_ = strides_of(launch.inputs[0]);
    y_strides_ = strides_of(launch.outputs[0]);
    addend_strides_ = epilogue_.addend_strides(launch);
    patches_down_ = divide_up(axes_[1].output, transforms_.side);
    patches_across_ = divide_up(axes_[2].output, transforms_.side);
    const int64_t patches = launch.outputs[0].dim(0) * patches_down_ * patches_across_;
    split_ = ProductSplit(pool_, 1, patches, panels_);

    // Filters that fit the cache stay there beside a small block. Others are read again for each block, which is then
    // as large as the cache allows.
    const int64_t cache_floats = cache_bytes() / sizeof(float);
    const int64_t budget = panels_.size() < cache_floats * 2 / 3 ? cache_floats / 8 : cache_floats * 3 / 4;
    const int64_t fitting = budget / (transforms_.points() * (padded_channels_ + panels_.width));
    block_patches_ = std::min(patches, std::clamp(fitting, kLeastBlock, kMostBlock));
    // An odd number of cache lines, so that a patch's points fall in different sets.
    input_stride_ = round_up(block_patches_ * padded_channels_, kLineFloats) | kLineFloats;
    sum_stride_ = round_up(block_patches_ * panels_.width, kLineFloats) | kLineFloats;
    workspace_.reserve(launch, 0, transforms_.points() * (input_stride_ + sum_stride_), pool_.size());
  }

  void run(Launch& launch) override {
    pool_.parallel_for(split_.tasks(), [&](int64_t task, int worker) {
      const ProductSplit::Share share = split_.share(task);
      const int64_t blocks = divide_up(share.rows.size(), block_patches_);
      for (int64_t block = 0; block < blocks; ++block) {
        convolve(launch, share.rows.part(block, blocks), share.panels, workspace_.of(launch, worker));
      }
    });
  }

 private:
  // Patches in a block: at least two tiles' worth, for each filter that is read.
  static constexpr int64_t kLeastBlock = 12;
  static constexpr int64_t kMostBlock = 64;

  // The first output of a patch.
  struct Corner {
    int64_t image;
    int64_t row;
    int64_t column;
  };

  void pack(const float* weights, float* packed) const {
    const Panels taps(filters_.depth(), filters_.count);
    pool_.parallel_ranges(panels_.count, panels_.depth * panels_.width, [&](int64_t begin, int64_t end, int) {
      std::vector<float> plain(taps.depth * taps.width);
      for (int64_t panel = begin; panel < end; ++panel) {
        taps.pack_filters(panel, weights, filters_.taps, plain.data() - taps.offset_of(panel));
        transforms_.filters(plain.data(), packed + panels_.offset_of(panel), filters_.channels * taps.width_of(panel));
      }
    });
  }

  static PixelPatch patch_at(const Corner& corner, const ImageStrides& strides, int64_t side, int64_t height,
                             int64_t width) {
    const auto within = [side](int64_t first, int64_t size) {
      return Interval{std::clamp<int64_t>(-first, 0, side), std::clamp<int64_t>(size - first, 0, side)};
    };
    return {corner.image * strides.image + corner.row * strides.spatial[1] + corner.column * strides.spatial[2],
            strides.spatial[1], strides.spatial[2], within(corner.row, height), within(corner.column, width)};
  }

  void list_corners(Interval patches, Corner* corners) const {
    const int64_t side = transforms_.side;
    const int64_t line = patches.begin / patches_across_;
    Corner next{line / patches_down_, line % patches_down_ * side, patches.begin % patches_across_ * side};
    for (int64_t i = 0; i < patches.size(); ++i) {
      corners[i] = next;
      next.column += side;
      if (next.column >= axes_[2].output) next = {next.image, next.row + side, 0};
      if (next.row >= axes_[1].output) next = {next.image + 1, 0, 0};
    }
  }

  void convolve(const Launch& launch, Interval patches, Interval panels, float* inputs) const {
    const int side = transforms_.side;
    float* sums = inputs + transforms_.points() * input_stride_;
    Corner corners[kMostBlock];
    list_corners(patches, corners);
    for (int64_t i = 0; i < patches.size(); ++i) {
      const Corner first{corners[i].image, axes_[1].origin(corners[i].row), axes_[2].origin(corners[i].column)};
      transforms_.inputs(launch.inputs[0].data<float>(),
                         patch_at(first, x_strides_, side + 2, axes_[1].input, axes_[2].input), filters_.channels,
                         inputs + i * padded_channels_, input_stride_);
    }
    const float* addend = epilogue_.addend_data(launch);
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      multiply(inputs, patches.size(), panel, sums);
      const int64_t column = panel * panels_.width;
      Finish finish = epilogue_.finish();
      finish.bias = finish.bias_at(column);
      for (int64_t i = 0; i < patches.size(); ++i) {
        const PixelPatch patch = patch_at(corners[i], y_strides_, side, axes_[1].output, axes_[2].output);
        transforms_.outputs(sums + i * panels_.width, sum_stride_, panels_.columns_of(panel), finish,
                            addend ? addend + column : nullptr,
                            addend ? patch_at(corners[i], addend_strides_, side, 0, 0) : patch,
                            launch.outputs[0].data<float>() + column, patch);
      }
    }
  }

  // One product for each point.
  void multiply(const float* inputs, int64_t patches, int64_t panel, float* sums) const {
    int64_t input_rows[kMostBlock];
    int64_t sum_rows[kMostBlock];
    for (int64_t i = 0; i < patches; ++i) {
      input_rows[i] = i * padded_channels_;
      sum_rows[i] = i * panels_.width;
    }
    const int64_t start = 0;
    const RowTiling tiling(*panels_.tiles, panels_.vectors_of(panel), patches);
    Sweep sweep{.a = inputs,
                .a_rows = input_rows,
                .segments = &start,
                .segment_count = 1,
                .length = filters_.channels,
                .b = packed_.get() + panels_.offset_of(panel),
                .c = sums,
                .c_rows = sum_rows,
                .columns = panels_.width_of(panel)};
    for (int point = 0; point < transforms_.points(); ++point) {
      const float* next = sweep.b + filters_.channels * sweep.columns;
      tiling.sweep(sweep, next);
      sweep.a += input_stride_;
      sweep.b = next;
      sweep.c += sum_stride_;
    }
  }

  ThreadPool& pool_;
  ir::Window window_;
  FilterShape filters_;
  CompiledEpilogue epilogue_;
  WinogradTransforms transforms_;
  Panels panels_;
  int64_t padded_channels_;
  PackedWeights packed_;

  WindowAxes axes_;
  ImageStrides x_strides_;
  ImageStrides y_strides_;
  ImageStrides addend_strides_;
  int64_t patches_down_ = 0;
  int64_t patches_across_ = 0;
  int64_t block_patches_ = 0;
  int64_t input_stride_ = 0;  // between the points of a patch
  int64_t sum_stride_ = 0;
  ProductSplit split_;
  Workspace workspace_;
};

}  // namespace

std::unique_ptr<runtime::Kernel> compile_winograd_conv(const StepSource& source, int side) {
  return std::make_unique<WinogradConv>(source, side);
}

}  // namespace ranvier::cpu
