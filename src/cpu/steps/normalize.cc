#include "cpu/kernels/normalize.h"

#include "cpu/steps/dense.h"
#include "cpu/thread_pool.h"

namespace ranvier::cpu {
namespace {

using runtime::Launch;

// Each row ends in a chain of shuffles and a division.
constexpr int64_t kRowCycles = 40;

class SoftmaxKernel final : public runtime::CopyableKernel<SoftmaxKernel> {
 public:
  explicit SoftmaxKernel(const StepSource& source)
      : pool_(source.pool), attributes_(source.node.op.as<ir::Softmax>()) {}

  std::string_view name() const override { return "softmax"; }

  void bind(Launch& launch) override {
    const IntSpan shape = launch.inputs[0].shape;
    outer_ = element_count(shape.first(attributes_.axis));
    length_ = shape[attributes_.axis];
    inner_ = element_count(shape.subspan(attributes_.axis + 1));
  }

  void run(Launch& launch) override {
    const float* x = launch.inputs[0].data<float>();
    float* y = launch.outputs[0].data<float>();
    if (inner_ == 1) {
      pool_.parallel_ranges(outer_, length_ + kRowCycles, [&](int64_t begin, int64_t end, int /*worker*/) {
        softmax_rows(x + begin * length_, y + begin * length_, end - begin, length_, attributes_.log);
      });
      return;
    }
    constexpr int64_t kStrip = 256;  // columns: the unit of work, and whole vectors on any machine
    const int64_t strips = divide_up(inner_, kStrip);
    const int64_t cycles = length_ * std::min(inner_, kStrip);
    pool_.parallel_ranges(outer_ * strips, cycles, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t column = i % strips * kStrip;
        const int64_t offset = i / strips * length_ * inner_ + column;
        softmax_columns(x + offset, y + offset, length_, inner_, std::min(kStrip, inner_ - column), attributes_.log);
      }
    });
  }

 private:
  ThreadPool& pool_;
  ir::Softmax attributes_;
  int64_t outer_ = 0;
  int64_t length_ = 0;
  int64_t inner_ = 0;
};

class NormalizeKernel final : public runtime::CopyableKernel<NormalizeKernel> {
 public:
  explicit NormalizeKernel(const StepSource& source)
      : pool_(source.pool), attributes_(source.node.op.as<ir::Normalize>()) {}

  std::string_view name() const override { return "normalize"; }

  void bind(Launch& launch) override {
    const runtime::Operand& x = launch.inputs[0];
    rows_ = element_count(x.shape.first(x.rank() - 1));
  }

  void run(Launch& launch) override {
    const bool affine = launch.inputs.size() > 1;
    const Normalization how{.width = launch.inputs[0].dim(-1),
                            .epsilon = static_cast<float>(attributes_.epsilon),
                            .center = attributes_.center,
                            .gain = affine ? launch.inputs[1].data<float>() : nullptr,
                            .bias = affine ? launch.inputs[2].data<float>() : nullptr};
    const float* x = launch.inputs[0].data<float>();
    float* y = launch.outputs[0].data<float>();
    pool_.parallel_ranges(rows_, how.width / 2 + 2 * kRowCycles, [&](int64_t begin, int64_t end, int /*worker*/) {
      normalize_rows(how, x + begin * how.width, y + begin * how.width, end - begin);
    });
  }

 private:
  ThreadPool& pool_;
  ir::Normalize attributes_;
  int64_t rows_ = 0;
};

std::optional<plan::Support> support(const ir::Node& node) {
  return is_all_float32(node) ? std::optional(plan::Support{}) : std::nullopt;
}

template <class Kernel>
std::unique_ptr<runtime::Kernel> compile(const StepSource& source) {
  return std::make_unique<Kernel>(source);
}

}  // namespace

const StepKind kSoftmaxStep{support, compile<SoftmaxKernel>};
const StepKind kNormalizeStep{support, compile<NormalizeKernel>};

}  // namespace ranvier::cpu
