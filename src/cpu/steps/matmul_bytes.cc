#include "cpu/steps/matmul_bytes.h"

#include <cmath>

#include "cpu/kernels/byte_product.h"
#include "cpu/kernels/index_space.h"
#include "cpu/steps/packed_weights.h"
#include "cpu/thread_pool.h"

namespace ranvier::cpu {
namespace {

using namespace ir;
using runtime::Launch;

// With these, no sum passes 2^31.
constexpr int64_t kMostDepth = 16384;
constexpr float kLargestWeight = 255;

bool is_widened_byte(const Value* value) {
  if (value->dtype() == DType::UInt8 || value->dtype() == DType::Int8) return true;
  const bool keeps = mapped_by(value, Fn::Cast) ? value->dtype() == DType::Int32 || value->dtype() == DType::Float32
                                                : made_by<Reshape>(value) || made_by<Transpose>(value);
  return keeps && is_widened_byte(value->node->inputs[0]);
}

bool is_zero_point(const Value* value) {
  if (value->rank() > 0 && value->dim(-1) != 1) return false;
  const Constant* constant = made_by<Constant>(value);
  if (constant == nullptr || value->dtype() != DType::Int32) return is_widened_byte(value);
  const std::span numbers(constant->value.as<int32_t>(), constant->value.count());
  return std::ranges::all_of(numbers, [](int32_t number) { return number >= -128 && number <= 255; });
}

// Whether each row is bytes, less one zero point.
bool has_byte_rows(const Value* value) {
  if (is_widened_byte(value)) return true;
  if (made_by<Slice>(value) || (mapped_by(value, Fn::Cast) && value->dtype() == DType::Float32)) {
    return has_byte_rows(value->node->inputs[0]);
  }
  const Node* difference = value->dtype() == DType::Int32 ? mapped_by(value, Fn::Sub) : nullptr;
  return difference && is_widened_byte(difference->inputs[0]) && is_zero_point(difference->inputs[1]);
}

// What to take from each column to make it signed bytes. Empty where that cannot be done.
std::vector<float> column_offsets(const Tensor& weights) {
  const int64_t columns = weights.shape[1];
  std::vector<float> low(columns, kLargestWeight);
  std::vector<float> high(columns, -kLargestWeight);
  for (int64_t k = 0; k < weights.shape[0]; ++k) {
    for (int64_t column = 0; column < columns; ++column) {
      const float weight = weights.as<float>()[k * columns + column];
      if (!(std::abs(weight) <= kLargestWeight) || weight != static_cast<float>(static_cast<int>(weight))) return {};
      low[column] = std::min(low[column], weight);
      high[column] = std::max(high[column], weight);
    }
  }
  for (int64_t column = 0; column < columns; ++column) {
    if (high[column] - low[column] > 255) return {};
    low[column] += 128;
  }
  return low;
}

class ByteMatMul final : public runtime::CopyableKernel<ByteMatMul> {
 public:
  ByteMatMul(const ByteProduct& product, ThreadPool& pool, const Tensor& weights, const std::vector<float>& offsets)
      : product_(product),
        pool_(pool),
        depth_(weights.shape[0]),
        columns_(weights.shape[1]),
        words_(divide_up(depth_, product.group)),
        panels_(divide_up(columns_, product.width)) {
    const Ints layout{kBytePanels, depth_, columns_, product.group, product.width};
    packed_ = pack_weights(weights, layout, panels_ * panel_words(), [&](float* packed) {
      pool_.parallel_ranges(panels_, 4 * depth_ * product.width, [&](int64_t begin, int64_t end, int /*worker*/) {
        for (int64_t panel = begin; panel < end; ++panel) {
          pack_panel(weights, offsets, panel * product.width,
                     reinterpret_cast<int32_t*>(packed) + panel * panel_words());
        }
      });
    });
  }

  std::string_view name() const override { return "mat_mul.bytes"; }

  void bind(Launch& launch) override {
    const runtime::Operand& c = launch.outputs[0];
    rows_.clear();
    for (int axis = -c.rank(); axis < -1; ++axis)
      rows_.add_axis(c.dim(axis), {launch.inputs[0].stride(axis), c.stride(axis)});
    launch.reserve_scratch(rows_.count() * (sizeof(int64_t) + row_words() * sizeof(int32_t)));
  }

  void run(Launch& launch) override {
    const int64_t rows = rows_.count();
    auto* c_rows = reinterpret_cast<int64_t*>(launch.scratch());
    auto* a = reinterpret_cast<int32_t*>(c_rows + rows);
    pool_.parallel_ranges(rows, 30 + depth_ / 4, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t row = begin; row < end; ++row) {
        const auto [from, to] = rows_.offsets(row);
        product_.pack_row(launch.inputs[0].data<float>() + from, depth_, a + row * row_words());
        c_rows[row] = to;
      }
    });
    // A block of rows stays in the second-level cache while the panels pass.
    constexpr int64_t kBlockRows = 192;
    const int64_t cycles = std::min(rows, kBlockRows) * panel_words() / 16;
    pool_.parallel_ranges(
        divide_up(rows, kBlockRows) * panels_, cycles, [&](int64_t begin, int64_t end, int /*worker*/) {
          for (int64_t i = begin; i < end; ++i) {
            const int64_t row = i / panels_ * kBlockRows;
            const int64_t column = i % panels_ * product_.width;
            product_.multiply(a + row * row_words(),
                              reinterpret_cast<const int32_t*>(packed_.get()) + i % panels_ * panel_words(), words_,
                              launch.outputs[0].data<float>() + column, c_rows + row, std::min(kBlockRows, rows - row),
                              columns_ - column);
          }
        });
  }

 private:
  int64_t row_words() const { return words_ + ByteProduct::kExtraWords; }
  int64_t panel_words() const { return row_words() * product_.width; }

  void pack_panel(const Tensor& weights, const std::vector<float>& offsets, int64_t first, int32_t* panel) const {
    const int bits = 32 / product_.group;
    const int64_t count = std::min<int64_t>(product_.width, columns_ - first);
    int32_t* sums = panel + words_ * product_.width;
    std::fill_n(panel, panel_words(), 0);
    std::copy_n(offsets.begin() + first, count, sums + product_.width);
    for (int64_t k = 0; k < depth_; ++k) {
      const float* row = weights.as<float>() + k * columns_ + first;
      int32_t* words = panel + k / product_.group * product_.width;
      const int shift = static_cast<int>(k % product_.group) * bits;
      for (int64_t i = 0; i < count; ++i) {
        words[i] |= (static_cast<int32_t>(row[i] - offsets[first + i]) & ((1 << bits) - 1)) << shift;
        sums[i] += static_cast<int32_t>(row[i]);
      }
    }
  }

  const ByteProduct& product_;
  ThreadPool& pool_;
  int64_t depth_;
  int64_t columns_;
  int64_t words_;
  int64_t panels_;
  PackedWeights packed_;
  IndexSpace<2> rows_;
};

}  // namespace

std::unique_ptr<runtime::Kernel> compile_byte_mat_mul(const StepSource& source) {
  const Value* b = source.node.inputs[1];
  const plan::Epilogue& epilogue = source.epilogue;
  const ByteProduct* product = machine_byte_product();
  if (!product || epilogue.bias || epilogue.has_addend || epilogue.activation) return nullptr;
  if (!b->is_constant || b->rank() != 2 || !has_byte_rows(source.node.inputs[0])) return nullptr;
  if (b->dim(0) == 0 || b->dim(0).constant() > kMostDepth) return nullptr;
  const Tensor weights = source.constants(*b);
  const std::vector<float> offsets = column_offsets(weights);
  return offsets.empty() ? nullptr : std::make_unique<ByteMatMul>(*product, source.pool, weights, offsets);
}

}  // namespace ranvier::cpu
