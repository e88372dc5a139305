#include "cuda/steps/copy.h"
#include "cuda/steps/spaces.h"
#include "cuda/steps/tuned.h"

namespace ranvier::cuda {
namespace {

using kernels::MatMulArguments;
using runtime::Operand;

// The loops of a product, in which the rows take in the leading axes over which b stays the same.
struct ProductLoops {
  ProductLoops(IntSpan result, int64_t depth, const Extents& a, const Extents& b) {
    const size_t rank = result.size();
    sizes = {.rows = result[rank - 2],
             .depth = depth,
             .a_row_stride = a[rank - 2],
             .a_depth_stride = a.back(),
             .b_depth_stride = b[rank - 2],
             .b_column_stride = b.back(),
             .matrices = space_of<2>(leading(result, 2), {a, b})};
    const auto& next = sizes.matrices.axes[0];
    if (sizes.matrices.rank > 0 && next.strides[1] == 0 &&
        (sizes.rows == 1 || next.strides[0] == sizes.rows * sizes.a_row_stride)) {
      if (sizes.rows == 1) sizes.a_row_stride = next.strides[0];
      sizes.rows *= next.size.value;
      remove_axis(sizes.matrices, 0);
    }
    columns = result.back();
    batches = element_count(result) / sizes.rows / columns;
  }

  // Of a (0) or b (1), for cuBLASLt.
  std::optional<MatrixLayout> layout(int side, int alignment) const {
    const int64_t batch_stride = sizes.matrices.rank > 0 ? sizes.matrices.axes[0].strides[side] : 0;
    return side == 0 ? matrix_layout(sizes.rows, sizes.depth, sizes.a_row_stride, sizes.a_depth_stride, batch_stride,
                                     alignment)
                     : matrix_layout(sizes.depth, columns, sizes.b_depth_stride, sizes.b_column_stride, batch_stride,
                                     alignment);
  }

  MatMulArguments sizes;  // without addresses and tiles
  int64_t columns;
  int64_t batches;
};

// A factor as cuBLASLt gets it: where it lies, or as a dense copy in scratch memory.
struct Factor {
  Extents shape;
  Extents strides;
  Extents source_strides;
  int alignment = 0;
  std::optional<size_t> copy_offset;
};

class MatMulStep final : public TunedStep {
 public:
  explicit MatMulStep(const StepSource& source)
      : TunedStep(source),
        may_call_cublas_(cublas_takes(source.dtype()) && !source.workshop.sizes_vary()),
        few_rows_width_(few_rows_width(*source.node.output())),
        tiles_(instantiate(source.workshop, "matmul.cuh", "multiply_tiles", "MatMulArguments",
                           std::string(type_name(source.dtype())))),
        few_rows_(instantiate(source.workshop, "matmul.cuh", "multiply_few_rows", "MatMulArguments",
                              fmt::format("{}, {}", type_name(source.dtype()), few_rows_width_))),
        copy_(source.workshop) {}

  std::unique_ptr<Kernel> clone() const override { return std::make_unique<MatMulStep>(*this); }
  std::string_view name() const override { return "matmul"; }

 private:
  static int64_t few_rows_width(const ir::Value& result) {
    const int64_t width = pack_width(result.dtype());
    return result.dim(-1).is_constant() && result.dim(-1).constant() % width == 0 ? width : 1;
  }

  void offer_ways(Launch& launch) override {
    // Up to these sizes a generated kernel is over in a few microseconds, as any call would be. It also reads operands
    // that move from turn to turn in place.
    constexpr int64_t kSmallWork = 1 << 22;
    constexpr int64_t kSmallDepthOfFewRows = 1024;
    constexpr int64_t kSmallDepthOfTiles = 32;
    constexpr int64_t kRowsWorthTiming = 16;

    const Operand& result = launch.outputs[0];
    const int64_t depth = launch.inputs[0].dim(-1);
    const ProductLoops loops(result.shape, depth, broadcast_strides_of(launch.inputs[0], result.rank()),
                             broadcast_strides_of(launch.inputs[1], result.rank()));
    const bool has_packs = has_whole_packs(launch, loops);
    const int64_t padded_rows = loops.batches * round_up(loops.sizes.rows, kernels::kFewRows);
    const bool is_small = depth == 0 || padded_rows * loops.columns <= kSmallWork / depth;
    const bool takes_few_rows =
        has_packs && (loops.sizes.rows <= kRowsWorthTiming || (is_small && depth > kSmallDepthOfTiles));
    if (may_call_cublas_ && !(is_small && depth <= (takes_few_rows ? kSmallDepthOfFewRows : kSmallDepthOfTiles))) {
      offer_cublas(launch);
    }
    if (takes_few_rows) {
      offer_kernel(few_rows_, loops, kernels::kFewRows, kernels::kColumnLanes * few_rows_width_);
    } else if (!has_ways()) {
      offer_kernel(tiles_, loops, kernels::kProductTile, kernels::kProductTile);
    }
  }

  bool has_whole_packs(const Launch& launch, const ProductLoops& loops) const {
    if (few_rows_width_ == 1) return true;
    int64_t multiples = loops.sizes.b_depth_stride;
    for (int i = 0; i < loops.sizes.matrices.rank; ++i) multiples |= loops.sizes.matrices.axes[i].strides[1];
    const Operand& b = launch.inputs[1];
    return loops.sizes.b_column_stride == 1 &&
           elements_per_unit(size_of(b.dtype), launch.alignment(b), multiples) >= few_rows_width_;
  }

  void offer_kernel(const Function& function, const ProductLoops& loops, int64_t tile_rows, int64_t tile_columns) {
    MatMulArguments arguments = loops.sizes;
    arguments.row_tiles = divisor_of(divide_up(arguments.rows, tile_rows));
    arguments.column_tiles = divisor_of(divide_up(loops.columns, tile_columns));
    const Grid grid = grid_of(loops.batches * arguments.row_tiles.value * arguments.column_tiles.value);
    offer_generated([this, &function, grid, arguments](Launch& launch) mutable {
      arguments.a = input_of(launch, 0);
      arguments.b = input_of(launch, 1);
      arguments.finish = finisher_.arguments(launch);
      launch_kernel(launch, function, grid, arguments);
    });
  }

  // cuBLASLt takes one batch stride, and matrices with a stride of 1. A factor that has neither is copied first.
  void offer_cublas(Launch& launch) {
    const Operand& result = launch.outputs[0];
    std::array<Factor, 2> factors;
    for (int side = 0; side < 2; ++side) {
      const Operand& operand = launch.inputs[side];
      Factor& factor = factors[side];
      factor.shape = leading(result.shape, 2);
      factor.shape.push_back(operand.dim(-2));
      factor.shape.push_back(operand.dim(-1));
      factor.strides = factor.source_strides = broadcast_strides_of(operand, result.rank());
      factor.alignment = launch.alignment(operand);
      const kernels::Space<1> matrices = space_of<1>(leading(result.shape, 2), {factor.strides});
      const int64_t batch_stride = matrices.axes[0].strides[0];
      if (matrices.rank <= 1 &&
          matrix_layout(operand.dim(-2), operand.dim(-1), operand.stride(-2), operand.stride(-1), batch_stride, 0)) {
        continue;
      }
      // Weights that all matrices share are copied once.
      if (matrices.rank == 1 && batch_stride == 0) std::fill_n(factor.shape.begin(), result.rank() - 2, 1);
      factor.strides = dense_strides(factor.shape);
      for (size_t axis = 0; axis < factor.shape.size(); ++axis) factor.strides[axis] *= factor.shape[axis] == 1 ? 0 : 1;
      factor.alignment = kernels::kPackBytes;
      factor.copy_offset = take_scratch(byte_count(result.dtype, factor.shape));
    }
    const ProductLoops loops(result.shape, launch.inputs[0].dim(-1), factors[0].strides, factors[1].strides);
    const std::optional<MatrixLayout> a = loops.layout(0, factors[0].alignment);
    const std::optional<MatrixLayout> b = loops.layout(1, factors[1].alignment);
    if (!a || !b) return;
    offer_products(launch,
                   {.batches = loops.batches,
                    .rows = loops.sizes.rows,
                    .columns = loops.columns,
                    .depth = loops.sizes.depth,
                    .a = *a,
                    .b = *b},
                   [this, factors](Launch& launch) {
                     return std::pair(fetch(launch, launch.inputs[0], factors[0]),
                                      fetch(launch, launch.inputs[1], factors[1]));
                   });
  }

  const std::byte* fetch(Launch& launch, const Operand& operand, const Factor& factor) const {
    if (!factor.copy_offset) return operand.data();
    std::byte* copy = launch.scratch() + *factor.copy_offset;
    copy_(launch, operand.dtype, factor.shape,
          {launch.address(operand), launch.alignment(operand), factor.source_strides},
          {{copy}, factor.alignment, factor.strides});
    return copy;
  }

  bool may_call_cublas_;
  int64_t few_rows_width_;
  const Function& tiles_;
  const Function& few_rows_;
  Copier copy_;
};

std::optional<plan::Support> support_matmul(const ir::Node& node) {
  plan::Support support{{plan::Layout::Strided, plan::Layout::Strided}};
  // These are cuBLASLt's. Any other is better left to a formula, which may take in what follows it too.
  if (cublas_takes(node.output()->dtype()) && node.output()->dim(-1).is_constant()) {
    support.activations = {ir::Fn::Relu, ir::Fn::GeluTanh};
  }
  return support;
}

std::unique_ptr<Step> compile_matmul(const StepSource& source) { return std::make_unique<MatMulStep>(source); }

}  // namespace

const StepKind kMatMulStep{support_matmul, compile_matmul};

}  // namespace ranvier::cuda
