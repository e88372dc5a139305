#include "base/error.h"
#include "cpu/kernels/resample.h"
#include "cpu/steps/dense.h"
#include "cpu/thread_pool.h"
#include "reference/resample.h"

namespace ranvier::cpu {
namespace {

using runtime::Launch;
using runtime::Operand;

// The output is made a line at a time, where a line runs along the last axis that changes: the input's lines that the
// earlier axes blend are summed, and that sum is resampled.
class ResizeKernel final : public runtime::CopyableKernel<ResizeKernel> {
 public:
  explicit ResizeKernel(const StepSource& source) : pool_(source.pool), attributes_(source.node.op.as<ir::Resize>()) {}

  std::string_view name() const override { return "resize"; }

  void bind(Launch& launch) override {
    const Operand& x = launch.inputs[0];
    const Operand& y = launch.outputs[0];
    int64_t positions = 0;
    for (const int64_t axis : attributes_.axes) positions += y.dim(axis);
    // Only the scales say whether an axis that keeps its size changes. Lines run along the last axis that does not keep
    // it, or a later one.
    int64_t line_axis = attributes_.axes.front();
    for (const int64_t axis : attributes_.axes) line_axis = x.dim(axis) != y.dim(axis) ? axis : line_axis;
    workspace_.reserve(launch, positions * Blends::kWords, element_count(x.shape.subspan(line_axis)), pool_.size());
  }

  void run(Launch& launch) override {
    const Operand& x = launch.inputs[0];
    const Operand& y = launch.outputs[0];
    if (element_count(x.shape) == 0)
      fail("cannot resize the empty shape {} to {}", to_string(x.shape), to_string(y.shape));
    const Tables tables = tabulate(launch);
    const int axis = tables.line_axis;
    const int64_t inner = element_count(x.shape.subspan(axis + 1));
    const int64_t from_length = x.dim(axis) * inner;
    const int64_t to_length = y.dim(axis) * inner;
    const int64_t cycles = 100 + to_length;
    pool_.parallel_ranges(element_count(y.shape.first(axis)), cycles, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t line = begin; line < end; ++line) {
        LineSum sum{nullptr, workspace_.of(launch, worker), from_length};
        gather(launch, tables, axis - 1, line, x.data<float>(), 1, sum);
        resample_line(sum.result, tables.blends[axis], inner, y.data<float>() + line * to_length);
      }
    });
  }

 private:
  struct Tables {
    Blends blends[kMaxRank];  // with no positions for an axis that is not resized
    int line_axis = 0;
  };

  // A weighted sum of lines. One whole line is used where it lies.
  struct LineSum {
    const float* result;
    float* room;
    int64_t length;

    void add(const float* line, float weight) {
      if (result == nullptr && weight == 1) {
        result = line;
        return;
      }
      if (result == nullptr) std::fill_n(room, length, 0.0f);
      if (result != nullptr && result != room) std::copy_n(result, length, room);
      add_weighted(line, weight, room, length);
      result = room;
    }
  };

  Tables tabulate(const Launch& launch) const {
    Tables tables{.line_axis = static_cast<int>(attributes_.axes.front())};
    float* room = workspace_.shared(launch);
    for (size_t index = 0; index < attributes_.axes.size(); ++index) {
      const int axis = static_cast<int>(attributes_.axes[index]);
      const int64_t from = launch.inputs[0].dim(axis);
      const int64_t to = launch.outputs[0].dim(axis);
      const reference::AxisSampler sampler(attributes_, index, from, to, launch.inputs[1].data<float>(),
                                           launch.inputs[2].data<float>());
      auto* indices = reinterpret_cast<int32_t*>(room);
      Blends& blends = tables.blends[axis] = {to, 1, indices, indices + to, room + 2 * to};
      room += to * Blends::kWords;
      for (int64_t position = 0; position < to; ++position) {
        double weights[Blends::kMostTaps];
        const auto taps = sampler.taps(position, weights);
        Interval used{0, taps.count};
        while (used.size() > 1 && weights[used.begin] == 0) ++used.begin;
        while (used.size() > 1 && weights[used.end - 1] == 0) --used.end;
        blends.firsts[position] = static_cast<int32_t>(taps.first + used.begin);
        blends.counts[position] = static_cast<int32_t>(used.size());
        blends.most_taps = std::max(blends.most_taps, blends.counts[position]);
        for (int tap = 0; tap < Blends::kMostTaps; ++tap) {
          blends.weights[tap * to + position] = tap < used.size() ? static_cast<float>(weights[used.begin + tap]) : 0;
        }
        const bool unchanged = blends.firsts[position] == position && used.size() == 1 && weights[used.begin] == 1;
        if (from != to || !unchanged) tables.line_axis = axis;
      }
    }
    return tables;
  }

  // Adds the input's lines that go into an output line, which is numbered over the axes up to `axis`.
  static void gather(const Launch& launch, const Tables& tables, int axis, int64_t line, const float* from,
                     float weight, LineSum& sum) {
    if (axis < 0) return sum.add(from, weight);
    const int64_t size = launch.outputs[0].dim(axis);
    const int64_t stride = launch.inputs[0].stride(axis);
    const int64_t position = line % size;
    const Blends& blends = tables.blends[axis];
    if (blends.positions == 0)
      return gather(launch, tables, axis - 1, line / size, from + position * stride, weight, sum);
    for (int tap = 0; tap < blends.counts[position]; ++tap) {
      gather(launch, tables, axis - 1, line / size, from + (blends.firsts[position] + tap) * stride,
             weight * blends.weight(position, tap), sum);
    }
  }

  ThreadPool& pool_;
  ir::Resize attributes_;
  Workspace workspace_;
};

std::optional<plan::Support> support(const ir::Node& node) {
  const auto& resize = node.op.as<ir::Resize>();
  // Antialiasing takes any number of taps, and cropping may take none.
  const bool plain = !resize.antialias && resize.coordinates != ir::Coordinates::TfCropAndResize;
  return is_all_float32(node) && plain && !resize.axes.empty() ? std::optional(plan::Support{}) : std::nullopt;
}

std::unique_ptr<runtime::Kernel> compile(const StepSource& source) { return std::make_unique<ResizeKernel>(source); }

}  // namespace

const StepKind kResizeStep{support, compile};

}  // namespace ranvier::cpu
