#include "cpu/kernels/pool.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/pool.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace ranvier::cpu::HWY_NAMESPACE {
namespace {

// The part of one window that lies in the image.
struct Box {
  const float* first;
  int64_t sizes[kSpatialAxes];
  int64_t steps[kSpatialAxes];
  float divisor;
};

// kVectors vectors of channels from `channel`; a single one has `lanes` of them.
template <bool kMax, int kVectors>
HWY_INLINE void pool_channels(const Box& box, int64_t channel, int64_t lanes, float* y) {
  Vec results[kVectors];
  RANVIER_UNROLL
  for (int v = 0; v < kVectors; ++v) results[v] = kMax ? splat(-kInfinity) : zero();
  for (int64_t d = 0; d < box.sizes[0]; ++d) {
    for (int64_t h = 0; h < box.sizes[1]; ++h) {
      const float* x = box.first + d * box.steps[0] + h * box.steps[1] + channel;
      for (int64_t w = 0; w < box.sizes[2]; ++w, x += box.steps[2]) {
        RANVIER_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const Vec value = kVectors > 1 ? load(x + v * kLanes) : load_first(x, lanes);
          results[v] = kMax ? maximum(results[v], value) : results[v] + value;
        }
      }
    }
  }
  RANVIER_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    store_up_to(kMax ? results[v] : results[v] / splat(box.divisor), y + channel + v * kLanes, lanes);
  }
}

template <bool kMax>
void pool_line(const Pooler& job, const Line& line) {
  constexpr int kVectors = 4;  // to hide the latency
  Box box;
  int64_t offsets[kSpatialAxes];
  int64_t counted[kSpatialAxes];
  const auto place = [&](int index, int64_t position) {
    const WindowAxis& axis = job.axes[index];
    const Interval taps = axis.taps_inside(position);
    box.sizes[index] = taps.size();
    box.steps[index] = axis.dilation * job.x_strides.spatial[index];
    offsets[index] = (axis.origin(position) + taps.begin * axis.dilation) * job.x_strides.spatial[index];
    counted[index] = job.pooling == ir::Pooling::MeanPadded
                         ? axis.taps_within(position, -axis.before, axis.input + axis.after).size()
                         : taps.size();
  };
  place(0, line.depth);
  place(1, line.height);
  float* y = job.y + line.offset(job.y_strides);
  for (int64_t position = 0; position < job.axes[2].output; ++position, y += job.y_strides.spatial[2]) {
    place(2, position);
    box.first = job.x + (line.image * job.x_strides.image + offsets[0] + offsets[1] + offsets[2]);
    const int64_t count = std::max<int64_t>(1, counted[0] * counted[1] * counted[2]);
    box.divisor = job.pooling == ir::Pooling::Sum ? 1 : static_cast<float>(count);
    int64_t c = 0;
    for (; c + kVectors * kLanes <= job.channels; c += kVectors * kLanes)
      pool_channels<kMax, kVectors>(box, c, kLanes, y);
    for (; c < job.channels; c += kLanes)
      pool_channels<kMax, 1>(box, c, std::min<int64_t>(kLanes, job.channels - c), y);
  }
}

void pool_range(const Pooler& job, Interval lines) {
  const auto kernel = job.pooling == ir::Pooling::Max ? pool_line<true> : pool_line<false>;
  for (int64_t index = lines.begin; index < lines.end; ++index) kernel(job, Line::numbered(index, job.axes));
}

}  // namespace
}  // namespace ranvier::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ranvier::cpu {

HWY_EXPORT(pool_range);

void pool_lines(const Pooler& pooler, Interval lines) { HWY_DYNAMIC_DISPATCH(pool_range)(pooler, lines); }

}  // namespace ranvier::cpu
#endif
