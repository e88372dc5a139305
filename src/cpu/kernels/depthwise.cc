#include "cpu/kernels/depthwise.h"

#include "cpu/kernels/targets.h"
#include "cpu/kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/depthwise.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

constexpr int kPixels = Depthwise::kPixels;

enum class Input : uint8_t {
  Image,
  Groups,        // an image with several channels in each
  LastChannels,  // of either: less than one vector of them
  Band,
};

// The windows of up to kPixels adjacent outputs.
struct Patch {
  int64_t x_offset;  // of the first tap of the first window, which may lie in the padding
  Interval depth_taps;
  Interval height_taps;
  Interval inside;  // the columns that lie in the image, counted from that tap
  int64_t pixels;
  int64_t y_offset;
  int64_t addend_offset;
};

template <bool kPartial>
HWY_INLINE Vec load_channels(const float* from, int64_t lanes) {
  return kPartial ? load_first(from, lanes) : load(from);
}

using Sources = decltype(hn::IndicesFromVec(kFloats, hn::Zero(kIntegers)));

// For each lane, the lane of this member of its group.
HWY_INLINE Sources sources_of(int member, int members) {
  const auto firsts = hn::And(hn::Iota(kIntegers, 0), hn::Set(kIntegers, -members));
  return hn::IndicesFromVec(kFloats, firsts + hn::Set(kIntegers, member));
}

template <Input kInput>
HWY_INLINE Vec load_input(const float* from, Sources sources, int64_t lanes) {
  const Vec value = load_channels<kInput == Input::LastChannels>(from, lanes);
  return kInput == Input::Groups || kInput == Input::LastChannels ? hn::TableLookupLanes(value, sources) : value;
}

// One row of the kernel, of a width and stride known here, so that each input is loaded once. Bit i of `inside` says
// whether column i lies in the image.
template <int kWidth, int kStride, Input kInput>
HWY_INLINE void add_known_row(Vec* sums, const float* x, int64_t pixel_stride, uint32_t inside, const float* weights,
                              Sources sources) {
  Vec taps[kWidth];
  RANVIER_UNROLL
  for (int tap = 0; tap < kWidth; ++tap) taps[tap] = load(weights + tap * kDepthwiseBlock);
  RANVIER_UNROLL
  for (int column = 0; column < (kPixels - 1) * kStride + kWidth; ++column, x += pixel_stride) {
    if (kInput != Input::Band && HWY_UNLIKELY((inside >> column & 1) == 0)) continue;
    const Vec value = load_input<kInput>(x, sources, kLanes);
    RANVIER_UNROLL
    for (int tap = 0; tap < kWidth; ++tap) {
      const int pixel = (column - tap) / kStride;
      if (column >= tap && (column - tap) % kStride == 0 && pixel < kPixels) {
        sums[pixel] = hn::MulAdd(value, taps[tap], sums[pixel]);
      }
    }
  }
}

template <Input kInput>
HWY_INLINE void add_any_row(Vec* sums, const float* x, int64_t pixel_stride, const WindowAxis& axis, Interval inside,
                            const float* weights, Sources sources, int64_t lanes) {
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const Vec weight = load(weights + tap * kDepthwiseBlock);
    RANVIER_UNROLL
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const int64_t column = pixel * axis.stride + tap * axis.dilation;
      if (column < inside.begin || column >= inside.end) continue;
      sums[pixel] = hn::MulAdd(load_input<kInput>(x + column * pixel_stride, sources, lanes), weight, sums[pixel]);
    }
  }
}

// A width of 0 stands for any window.
template <int kWidth, int kStride, Input kInput>
void convolve_patch(const Depthwise& job, const Patch& patch, Interval channels) {
  constexpr bool kPartial = kInput == Input::LastChannels;
  const WindowAxes& axes = job.axes;
  const int64_t lanes = channels.size();
  const int64_t taps = axes[0].kernel * axes[1].kernel * axes[2].kernel;
  const int members = kInput == Input::Groups || kPartial ? job.members : 1;
  const int64_t plane_step = axes[0].dilation * job.x_strides.spatial[0];
  const int64_t row_step = axes[1].dilation * job.x_strides.spatial[1];
  const int64_t pixel_stride = kInput == Input::Band ? Depthwise::kBandChannels : job.x_strides.spatial[2];
  const int64_t y_stride = job.y_strides.spatial[2];
  const int64_t pixels = patch.pixels;
  const uint32_t inside = kWidth > 0 ? (1U << patch.inside.end) - (1U << patch.inside.begin) : 0;
  const Vec low = splat(job.finish.low);
  const Vec high = splat(job.finish.high);
  for (int64_t c = channels.begin; c < channels.end; c += kLanes) {
    Vec sums[kPixels];
    const Vec bias = job.finish.bias ? load(job.finish.bias_at(c)) : zero();
    RANVIER_UNROLL
    for (int pixel = 0; pixel < kPixels; ++pixel) sums[pixel] = bias;
    const int64_t lane = c & (kDepthwiseBlock - 1);
    const float* filters = job.weights + (c - lane) * members * taps + lane;
    for (int member = 0; member < members; ++member, filters += taps * kDepthwiseBlock) {
      const Sources sources = sources_of(member, members);
      for (int64_t d = patch.depth_taps.begin; d < patch.depth_taps.end; ++d) {
        for (int64_t h = patch.height_taps.begin; h < patch.height_taps.end; ++h) {
          const float* x = job.x + (patch.x_offset + d * plane_step + h * row_step + c);
          const float* weights = filters + (d * axes[1].kernel + h) * axes[2].kernel * kDepthwiseBlock;
          if constexpr (kWidth > 0) {
            add_known_row<kWidth, kStride, kInput>(sums, x, pixel_stride, inside, weights, sources);
          } else {
            add_any_row<kInput>(sums, x, pixel_stride, axes[2], patch.inside, weights, sources, lanes);
          }
        }
      }
    }
    if (job.addend) {
      const float* addend = job.addend + patch.addend_offset + c;
      RANVIER_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        if (pixel < pixels)
          sums[pixel] += load_channels<kPartial>(addend + pixel * job.addend_strides.spatial[2], lanes);
      }
    }
    float* y = job.y + patch.y_offset + c;
    RANVIER_UNROLL
    for (int pixel = 0; pixel < kPixels; ++pixel, y += y_stride) {
      if (pixel >= pixels) break;
      const Vec value = at_most(at_least(sums[pixel], low), high);
      kPartial ? store_first(value, y, lanes) : store(value, y);
    }
  }
}

using PatchKernel = void (*)(const Depthwise&, const Patch&, Interval);

template <Input kInput>
PatchKernel kernel_for(const WindowAxis& axis) {
  // The portable fallback is not worth the time that these take to compile.
  if constexpr (kLanes > 1) {
    if (Depthwise::can_read_band(axis)) {
      if (axis.kernel == 3) return axis.stride == 1 ? convolve_patch<3, 1, kInput> : convolve_patch<3, 2, kInput>;
      if (axis.kernel == 5) return axis.stride == 1 ? convolve_patch<5, 1, kInput> : convolve_patch<5, 2, kInput>;
      return convolve_patch<7, 1, kInput>;
    }
  }
  return convolve_patch<0, 0, Input::Image>;
}

PatchKernel kernel_for_groups(const WindowAxis& axis) {
  if constexpr (kLanes > 1) {
    if (Depthwise::can_read_band(axis) && axis.kernel == 3) {
      return axis.stride == 1 ? convolve_patch<3, 1, Input::Groups> : convolve_patch<3, 2, Input::Groups>;
    }
  }
  return convolve_patch<0, 0, Input::Groups>;
}

void convolve_lines(const Depthwise& job, Interval lines) {
  const WindowAxis& axis = job.axes[2];
  const PatchKernel kernel = job.members > 1  ? kernel_for_groups(axis)
                             : job.reads_band ? kernel_for<Input::Band>(axis)
                                              : kernel_for<Input::Image>(axis);
  const Interval whole{job.channels.begin, job.channels.end / kLanes * kLanes};
  int64_t y_offsets[kPixels];
  for (int pixel = 0; pixel < kPixels; ++pixel) y_offsets[pixel] = pixel * job.y_strides.spatial[2];
  for (int64_t index = lines.begin; index < lines.end; ++index) {
    const Line line = Line::numbered(index, job.axes);
    const Line source{line.image, job.axes[0].origin(line.depth), job.axes[1].origin(line.height)};
    Patch patch;
    patch.depth_taps = job.axes[0].taps_inside(line.depth);
    patch.height_taps = job.axes[1].taps_inside(line.height);
    for (int64_t first = 0; first < axis.output; first += kPixels) {
      const int64_t origin = axis.origin(first);
      patch.pixels = std::min<int64_t>(kPixels, axis.output - first);
      patch.inside = {std::clamp<int64_t>(-origin, 0, axis.span(patch.pixels)),
                      std::clamp<int64_t>(axis.input - origin, 0, axis.span(patch.pixels))};
      patch.x_offset = source.offset(job.x_strides) + origin * job.x_strides.spatial[2];
      patch.y_offset = line.offset(job.y_strides) + first * job.y_strides.spatial[2];
      patch.addend_offset = line.offset(job.addend_strides) + first * job.addend_strides.spatial[2];
      kernel(job, patch, whole);
      if (kLanes > 1 && whole.end < job.channels.end)
        convolve_patch<0, 0, Input::LastChannels>(job, patch, {whole.end, job.channels.end});
      if (const Activation activate = job.finish.activation)
        activate(job.y + patch.y_offset + job.channels.begin, y_offsets, patch.pixels, job.channels.size());
    }
  }
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(convolve_lines);

void pack_depthwise(const float* filters, int64_t channels, int64_t taps, float* packed) {
  std::fill_n(packed, packed_depthwise_size(channels, taps), 0.0f);
  for (int64_t c = 0; c < channels; c += kDepthwiseBlock) {
    transpose_32(filters + c * taps, taps, packed + c * taps, kDepthwiseBlock, std::min(kDepthwiseBlock, channels - c),
                 taps);
  }
}

void convolve_depthwise(const Depthwise& convolution, Interval lines) {
  HWY_DYNAMIC_DISPATCH(convolve_lines)(convolution, lines);
}

}  // namespace ranvier::cpu
#endif
