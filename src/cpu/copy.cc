#include "cpu/copy.h"

#include "cpu/loop_nest.h"

namespace ranvier::cpu {
namespace {

// A piece of about this many elements is the unit that threads share. Its source and target fit the first-level cache.
constexpr int64_t kPieceElements = 4096;
// A transposed piece spans whole cache lines on both sides.
constexpr int64_t kTransposedRows = 64;

class CopyKernel final : public runtime::CopyableKernel<CopyKernel> {
 public:
  explicit CopyKernel(ThreadPool& pool) : pool_(pool) {}

  std::string_view name() const override { return "copy"; }

  void bind(runtime::Launch& launch) override {
    nest_.bind(launch.inputs, launch.outputs);
    size_ = static_cast<int64_t>(size_of(launch.outputs[0].dtype));
    bool transposes = false;
    for (size_t axis = 0; axis + 1 < nest_.rank() && nest_.column_stride(0) > size_ && !transposes; ++axis) {
      transposes = nest_.stride(0, axis) == size_;
      if (transposes) nest_.move_to_rows(axis);
    }
    columns_ = std::min(nest_.columns(), kPieceElements / (transposes ? std::min(nest_.rows(), kTransposedRows) : 1));
    rows_ = std::min(nest_.rows(), kPieceElements / columns_);
    across_ = divide_up(nest_.columns(), columns_);
    down_ = divide_up(nest_.rows(), rows_);
  }

  void run(runtime::Launch& launch) override {
    const int64_t pieces = nest_.planes() * down_ * across_;
    if (pieces == 1) return copy(launch, 0, 0, 0);
    // Out of the second-level cache a core moves some 8 bytes a cycle.
    pool_.parallel_ranges(pieces, rows_ * columns_ * size_ / 8 + 1, [&](int64_t begin, int64_t end, int) {
      for (int64_t piece = begin; piece < end; ++piece) {
        copy(launch, piece / across_ / down_, piece / across_ % down_ * rows_, piece % across_ * columns_);
      }
    });
  }

 private:
  void copy(const runtime::Launch& launch, int64_t plane, int64_t row, int64_t column) const {
    const auto patch = [&](size_t index, const runtime::Operand& operand) {
      const int64_t row_stride = nest_.row_stride(index);
      const int64_t column_stride = nest_.column_stride(index);
      return Patch{operand.data() + nest_.plane_offset(index, plane) + row * row_stride + column * column_stride,
                   row_stride, column_stride};
    };
    copy_patch(patch(0, launch.inputs[0]), patch(1, launch.outputs[0]), std::min(rows_, nest_.rows() - row),
               std::min(columns_, nest_.columns() - column), size_);
  }

  ThreadPool& pool_;
  LoopNest nest_{2};
  int64_t size_ = 0;
  int64_t rows_ = 0;  // of a piece, as is the next
  int64_t columns_ = 0;
  int64_t across_ = 0;  // pieces in a plane, as is the next
  int64_t down_ = 0;
};

}  // namespace

std::unique_ptr<runtime::Kernel> make_copy_kernel(ThreadPool& pool) { return std::make_unique<CopyKernel>(pool); }

}  // namespace ranvier::cpu
