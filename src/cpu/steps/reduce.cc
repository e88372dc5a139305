#include "cpu/kernels/reduce.h"

#include <utility>

#include "cpu/steps/indexing.h"
#include "cpu/thread_pool.h"
#include "reference/strided.h"

namespace ranvier::cpu {
namespace {

using reference::count_of;
using runtime::Launch;

// Each row ends in a chain of shuffles.
constexpr int64_t kRowCycles = 15;
// Columns: the unit of work, and whole vectors on any machine.
constexpr int64_t kStrip = 256;

// Folds [outer, length, inner] into [outer, pieces, inner].
struct Pass {
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t pieces;

  int64_t results() const { return outer * pieces * inner; }
};

// Float32 takes one pass for each run of neighbouring axes, with what lies between passes in scratch memory.
class ReduceKernel final : public runtime::CopyableKernel<ReduceKernel> {
 public:
  explicit ReduceKernel(const StepSource& source) : pool_(source.pool), op_(source.node.op) {
    const ir::Reduction reduction = op_.as<ir::Reduce>().reduction;
    fold_ = reduction == ir::Reduction::Min ? Fold::Min : reduction == ir::Reduction::Max ? Fold::Max : Fold::Sum;
  }

  std::string_view name() const override { return "reduce"; }

  void bind(Launch& launch) override {
    const auto& op = op_.as<ir::Reduce>();
    const IntSpan shape = launch.inputs[0].shape;
    const int64_t count = count_of(shape);
    pass_count_ = 0;
    if (launch.inputs[0].dtype != DType::Float32 || op.reduction == ir::Reduction::Product || count == 0) return;

    int64_t inner = 1;
    int64_t length = 1;
    auto reduced = op.axes.rbegin();
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (reduced != op.axes.rend() && *reduced == axis) {
        length *= shape[*reduced++];
      } else if (shape[axis] > 1) {
        add_passes(count_of(shape.first(axis + 1)), std::exchange(length, 1), inner);
        inner *= shape[axis];
      }
    }
    add_passes(1, length, inner);
    const int64_t folded = count / inner;
    divisor_ = op.reduction == ir::Reduction::Mean ? static_cast<float>(folded) : 1;
    if (pass_count_ > 1) launch.reserve_scratch((passes_[0].results() + passes_[1].results()) * sizeof(float));
  }

  void run(Launch& launch) override {
    if (pass_count_ == 0)
      return reference::reduce(op_.as<ir::Reduce>(), view_of(launch.inputs[0]), view_of(launch.outputs[0]));
    const float* x = launch.inputs[0].data<float>();
    for (int i = 0; i + 1 < pass_count_; ++i) {
      float* y = reinterpret_cast<float*>(launch.scratch()) + (i % 2 == 0 ? 0 : passes_[0].results());
      run_pass(passes_[i], std::exchange(x, y), y, 1);
    }
    run_pass(passes_[pass_count_ - 1], x, launch.outputs[0].data<float>(), divisor_);
  }

 private:
  // Where there are too few results to share among the threads, each first folds a piece of the axis.
  void add_passes(int64_t outer, int64_t length, int64_t inner) {
    if (length == 1) return;
    const int64_t wanted = pool_.tasks_for(outer * length * inner / 8) / (outer * divide_up(inner, kStrip));
    const int64_t pieces = std::max<int64_t>(1, std::min(wanted, length / 16));
    passes_[pass_count_++] = {outer, length, inner, pieces};
    if (pieces > 1) passes_[pass_count_++] = {outer, pieces, inner, 1};
  }

  void run_pass(const Pass& pass, const float* x, float* y, float divisor) const {
    if (pass.inner == 1 && pass.pieces == 1) {
      pool_.parallel_ranges(pass.outer, pass.length / 8 + kRowCycles, [&](int64_t begin, int64_t end, int /*worker*/) {
        fold_rows(fold_, x + begin * pass.length, y + begin, end - begin, pass.length, divisor);
      });
      return;
    }
    const int64_t strips = divide_up(pass.inner, kStrip);
    const int64_t cycles = pass.length * divide_up(std::min(pass.inner, kStrip), 8) / pass.pieces + kRowCycles;
    pool_.parallel_ranges(pass.outer * pass.pieces * strips, cycles, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t row = item / strips;
        const int64_t column = item % strips * kStrip;
        const int64_t first = row * pass.length / pass.pieces;
        const int64_t length = (row + 1) * pass.length / pass.pieces - first;
        const float* from = x + first * pass.inner + column;
        float* to = y + row * pass.inner + column;
        if (pass.inner == 1) {
          fold_rows(fold_, from, to, 1, length, divisor);
        } else {
          fold_columns(fold_, from, to, length, pass.inner, std::min(kStrip, pass.inner - column), divisor);
        }
      }
    });
  }

  ThreadPool& pool_;
  ir::Op op_;
  Fold fold_;
  std::array<Pass, kMaxRank> passes_{};
  int pass_count_ = 0;  // 0 leaves the work to the plain algorithm
  float divisor_ = 1;
};

class ArgReduceKernel final : public runtime::CopyableKernel<ArgReduceKernel> {
 public:
  explicit ArgReduceKernel(const StepSource& source) : pool_(source.pool), op_(source.node.op.as<ir::ArgReduce>()) {}

  std::string_view name() const override { return "arg_reduce"; }

  void run(Launch& launch) override {
    const reference::View x = view_of(launch.inputs[0]);
    const reference::View result = view_of(launch.outputs[0]);
    const reference::AxisSplit split(x.shape, op_.axis);
    if (x.dtype != DType::Float32 || op_.last || split.inner != 1 || split.size < 8) {
      return reference::arg_reduce(op_, x, result);
    }
    pool_.parallel_ranges(split.outer, split.size / 4 + 2 * kRowCycles,
                          [&](int64_t begin, int64_t end, int /*worker*/) {
                            find_extremes(op_.largest ? Fold::Max : Fold::Min, x.as<float>() + begin * split.size,
                                          result.as<int64_t>() + begin, end - begin, split.size);
                          });
  }

 private:
  ThreadPool& pool_;
  ir::ArgReduce op_;
};

template <class Kernel>
std::unique_ptr<runtime::Kernel> compile(const StepSource& source) {
  return std::make_unique<Kernel>(source);
}

}  // namespace

const StepKind kReduceStep{support_direct_types, compile<ReduceKernel>};
const StepKind kArgReduceStep{support_direct_types, compile<ArgReduceKernel>};

}  // namespace ranvier::cpu
