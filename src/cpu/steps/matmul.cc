#include "cpu/kernels/product.h"
#include "cpu/kernels/vector_product.h"
#include "cpu/steps/dense.h"
#include "cpu/steps/matmul_bytes.h"
#include "cpu/steps/packed_weights.h"

namespace ranvier::cpu {
namespace {

using plan::Layout;
using runtime::Launch;
using runtime::Operand;

// On an axis counted from the end, which the operand need not have.
int64_t stride_or_zero(const Operand* operand, int axis) {
  return operand && -axis <= operand->rank() ? operand->stride(axis) : 0;
}

// The leading axes of a MatMul. Those along which B stays the same count as rows of one product.
class Batch {
 public:
  void bind(const Launch& launch, const Operand* addend, IntSpan b_leading_strides, Product& product) {
    const Operand& c = launch.outputs[0];
    space_.clear();
    product.rows.clear();
    for (int axis = -c.rank(); axis < -1; ++axis) {
      const int64_t a_stride = stride_or_zero(&launch.inputs[0], axis);
      const int64_t addend_stride = stride_or_zero(addend, axis);
      const int64_t b_axis = std::ssize(b_leading_strides) + axis + 2;
      if (axis < -2 && b_axis >= 0 && b_leading_strides[b_axis] != 0) {
        space_.add_axis(c.dim(axis), {a_stride, b_leading_strides[b_axis], c.stride(axis), addend_stride});
      } else {
        product.rows.add_axis(c.dim(axis), {a_stride, c.stride(axis), addend_stride});
      }
    }
  }

  int64_t count() const { return space_.count(); }

  Product::Operands select(Product::Operands operands, int64_t index) const {
    const auto [a, b, c, addend] = space_.offsets(index);
    operands.a += a;
    operands.b += b;
    operands.c += c;
    operands.addend += addend;
    return operands;
  }

 private:
  IndexSpace<4> space_;
};

// B is constant.
class PackedMatMul final : public runtime::CopyableKernel<PackedMatMul> {
 public:
  explicit PackedMatMul(const StepSource& source) : pool_(source.pool), epilogue_(source) {
    // Packing can transpose as it goes, which saves a copy of the weights.
    const ir::Value* b = source.node.inputs[1];
    const auto* transpose = ir::made_by<ir::Transpose>(b);
    const bool transposed = transpose && transpose->perm == Ints{1, 0};
    const Tensor weights = source.constants(transposed ? *b->node->inputs[0] : *b);
    const int64_t depth = weights.shape[weights.rank() - (transposed ? 1 : 2)];
    const int64_t columns = weights.shape[weights.rank() - (transposed ? 2 : 1)];
    const Panels& panels = product_.panels = Panels(depth, columns);

    int64_t matrices = 1;
    matrix_strides_.resize(weights.rank() - 2);
    for (int axis = weights.rank() - 3; axis >= 0; --axis) {
      matrix_strides_[axis] = weights.shape[axis] == 1 ? 0 : matrices * panels.size();
      matrices *= weights.shape[axis];
    }
    const auto pack = [&](float* packed) {
      pool_.parallel_ranges(matrices * panels.count, depth * panels.width, [&](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) {
          const float* matrix = weights.as<float>() + i / panels.count * depth * columns;
          panels.pack(i % panels.count, transposed ? MatrixView{matrix, 1, depth} : MatrixView{matrix, columns, 1},
                      packed + i / panels.count * panels.size());
        }
      });
    };
    const Ints layout{kMatrixPanels, matrices, depth, columns, transposed, panels.width, panels.size()};
    packed_ = pack_weights(weights, layout, matrices * panels.size(), pack);
  }

  std::string_view name() const override { return "mat_mul.packed"; }

  void bind(Launch& launch) override {
    batch_.bind(launch, epilogue_.addend(launch), matrix_strides_, product_);
    split_ = ProductSplit(pool_, batch_.count(), product_.rows.count(), product_.panels);
    const Interval rows{0, product_.rows.count()};
    is_small_ = split_.tasks() == 1 && batch_.count() == 1 && FewRows::suits(product_, rows);
    if (is_small_) small_.prepare(product_, rows);
  }

  void run(Launch& launch) override {
    backward_ = !backward_;
    is_small_ ? small_.multiply(product_.panels, operands(launch), {0, product_.panels.count}) : run_shares(launch);
  }

 private:
  Product::Operands operands(const Launch& launch) const {
    return {.a = launch.inputs[0].data<float>(),
            .b = packed_.get(),
            .c = launch.outputs[0].data<float>(),
            .addend = epilogue_.addend_data(launch),
            .finish = &epilogue_.finish(),
            .backward = backward_};
  }

  [[gnu::noinline]] void run_shares(const Launch& launch) const {
    pool_.parallel_for(split_.tasks(), [this, operands = operands(launch)](int64_t task, int /*worker*/) {
      const ProductSplit::Share share = split_.share(task);
      for (int64_t i = share.products.begin; i < share.products.end; ++i) {
        product_.multiply(batch_.select(operands, i), share.rows, share.panels);
      }
    });
  }

  Ints matrix_strides_;
  PackedWeights packed_;
  ThreadPool& pool_;
  Batch batch_;
  CompiledEpilogue epilogue_;
  ProductSplit split_;
  Product product_;
  alignas(128) bool backward_ = false;  // apart from what other threads read, since each run writes it
  bool is_small_ = false;
  FewRows small_{};
};

// B is known only at run time. Each task packs its own panels, as many at a time as stay in its cache.
class StridedMatMul final : public runtime::CopyableKernel<StridedMatMul> {
 public:
  explicit StridedMatMul(const StepSource& source) : pool_(source.pool), epilogue_(source) {}

  std::string_view name() const override { return "mat_mul"; }

  void bind(Launch& launch) override {
    // Packing costs about as much as this many passes over B.
    constexpr int64_t kMostUnpackedRows = 2;
    const Operand& b = launch.inputs[1];
    const Panels& panels = product_.panels = Panels(b.dim(-2), b.dim(-1));
    b_strides_ = {nullptr, b.stride(-2), b.stride(-1)};
    batch_.bind(launch, epilogue_.addend(launch), b.strides.first(b.rank() - 2), product_);
    split_ = ProductSplit(pool_, batch_.count(), product_.rows.count(), panels);
    packs_ =
        product_.rows.count() > kMostUnpackedRows || !suits_vector_product(b_strides_, panels.depth, panels.columns);
    if (!packs_) return;
    const int64_t panel_floats = std::max<int64_t>(1, panels.depth * panels.width);
    panels_at_once_ = std::clamp<int64_t>(cache_bytes() / 4 / sizeof(float) / panel_floats, 1, panels.count);
    workspace_.reserve(launch, 0, panels_at_once_ * panel_floats, split_.tasks() > 1 ? pool_.size() : 1);
  }

  void run(Launch& launch) override {
    const Product::Operands operands{.a = launch.inputs[0].data<float>(),
                                     .b = launch.inputs[1].data<float>(),
                                     .c = launch.outputs[0].data<float>(),
                                     .addend = epilogue_.addend_data(launch),
                                     .finish = &epilogue_.finish()};
    pool_.parallel_for(split_.tasks(), [&](int64_t task, int worker) {
      const ProductSplit::Share share = split_.share(task);
      for (int64_t i = share.products.begin; i < share.products.end; ++i) {
        packs_ ? pack_and_multiply(batch_.select(operands, i), share, workspace_.of(launch, worker))
               : multiply_in_place(batch_.select(operands, i), share);
      }
    });
  }

 private:
  MatrixView view(const float* b) const { return {b, b_strides_.row_stride, b_strides_.column_stride}; }

  void pack_and_multiply(Product::Operands operands, const ProductSplit::Share& share, float* packed) const {
    const Panels& panels = product_.panels;
    const MatrixView b = view(operands.b);
    for (int64_t first = share.panels.begin; first < share.panels.end; first += panels_at_once_) {
      const Interval some{first, std::min(first + panels_at_once_, share.panels.end)};
      float* origin = packed - panels.offset_of(first);
      for (int64_t panel = some.begin; panel < some.end; ++panel) panels.pack(panel, b, origin);
      operands.b = origin;
      product_.multiply(operands, share.rows, some);
    }
  }

  void multiply_in_place(const Product::Operands& operands, const ProductSplit::Share& share) const {
    const Panels& panels = product_.panels;
    const int64_t first = share.panels.begin * panels.width;
    const int64_t columns = std::min(panels.columns, share.panels.end * panels.width) - first;
    Finish finish = *operands.finish;
    finish.bias = finish.bias_at(first);
    for (int64_t row = share.rows.begin; row < share.rows.end; ++row) {
      const auto [a, c, addend] = product_.rows.offsets(row);
      multiply_vector(operands.a + a, view(operands.b).from(0, first), operands.c + c + first, panels.depth, columns);
      finish_row(finish, operands.c + c + first, operands.addend ? operands.addend + addend + first : nullptr, columns);
    }
  }

  ThreadPool& pool_;
  CompiledEpilogue epilogue_;
  MatrixView b_strides_;
  Batch batch_;
  Product product_;
  ProductSplit split_;
  bool packs_ = false;
  int64_t panels_at_once_ = 1;
  Workspace workspace_;
};

std::optional<plan::Support> support(const ir::Node& node) {
  if (!is_all_float32(node)) return std::nullopt;
  const Layout b = node.inputs[1]->is_constant ? Layout::Packed : Layout::Strided;
  return plan::Support{{Layout::Rows, b}, Layout::Rows, fused_activations()};
}

std::unique_ptr<runtime::Kernel> compile(const StepSource& source) {
  if (auto kernel = compile_byte_mat_mul(source)) return kernel;
  if (source.node.inputs[1]->is_constant) return std::make_unique<PackedMatMul>(source);
  return std::make_unique<StridedMatMul>(source);
}

}  // namespace

const StepKind kMatMulStep{support, compile};

}  // namespace ranvier::cpu
