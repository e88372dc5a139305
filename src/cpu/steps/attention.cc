#include <utility>

#include "cpu/kernels/normalize.h"
#include "cpu/kernels/product.h"
#include "cpu/kernels/vector_product.h"
#include "cpu/steps/dense.h"

namespace ranvier::cpu {
namespace {

using plan::Layout;
using runtime::Launch;
using runtime::Operand;

// Each head is taken a block of queries at a time, so that its scores never leave the core's own caches.
class AttentionKernel final : public runtime::CopyableKernel<AttentionKernel> {
 public:
  explicit AttentionKernel(const StepSource& source)
      : pool_(source.pool), attributes_(source.node.op.as<ir::Attention>()) {}

  std::string_view name() const override { return "attention"; }

  void bind(Launch& launch) override {
    const Operand& q = launch.inputs[0];
    const Operand& k = launch.inputs[1];
    const Operand& v = launch.inputs[2];
    const Operand* mask = launch.inputs.size() > 3 ? &launch.inputs[3] : nullptr;
    const Operand& y = launch.outputs[0];
    heads_.clear();
    for (int axis = 0; axis < y.rank() - 2; ++axis) {
      heads_.add_axis(y.dim(axis),
                      {q.stride(axis), k.stride(axis), v.stride(axis), mask ? mask->stride(axis) : 0, y.stride(axis)});
    }
    queries_ = y.dim(-2);
    key_count_ = k.dim(-2);
    score_stride_ = round_up(key_count_, kLineFloats) | kLineFloats;
    packs_ = queries_ > kMostUnpackedQueries ||
             !suits_vector_product({nullptr, k.stride(-1), k.stride(-2)}, k.dim(-1), key_count_) ||
             !suits_vector_product({nullptr, v.stride(-2), v.stride(-1)}, key_count_, v.dim(-1));
    blocks_ = divide_up(queries_, kBlockQueries);
    // An exponential costs about as much as 40 multiplications, of which a core does some 32 in a cycle.
    block_cycles_ = (std::min(queries_, kBlockQueries) + 2) * key_count_ * (k.dim(-1) + v.dim(-1) + 40) / 32;

    int64_t floats = std::min(queries_, kBlockQueries) * score_stride_;
    if (packs_) {
      scoring_.panels = Panels(k.dim(-1), key_count_);
      scoring_.rows.clear();
      scoring_.rows.add_axis(kBlockQueries, {q.stride(-2), score_stride_, 0});
      mixing_.panels = Panels(key_count_, v.dim(-1));
      mixing_.rows.clear();
      mixing_.rows.add_axis(kBlockQueries, {score_stride_, y.stride(-2), 0});
      floats += scoring_.panels.size() + mixing_.panels.size();
    }
    workspace_.reserve(launch, 0, floats, pool_.size());
  }

  void run(Launch& launch) override {
    pool_.parallel_ranges(heads_.count() * blocks_, block_cycles_, [&](int64_t begin, int64_t end, int worker) {
      attend(launch, {begin, end}, workspace_.of(launch, worker));
    });
  }

 private:
  // Whole tiles of either height, whose scores fit the first-level cache for a few hundred keys.
  static constexpr int64_t kBlockQueries = 24;
  // Packing a head costs about as much as this many passes over it.
  static constexpr int64_t kMostUnpackedQueries = 2;
  // Rows of scores are an odd number of cache lines apart, so that they fall in different sets.
  static constexpr int64_t kLineFloats = 16;

  void attend(const Launch& launch, Interval items, float* scratch) const {
    const Operand& q = launch.inputs[0];
    const Operand& k = launch.inputs[1];
    const Operand& v = launch.inputs[2];
    const Operand* mask = launch.inputs.size() > 3 ? &launch.inputs[3] : nullptr;
    const Operand& y = launch.outputs[0];
    float* packed_keys = scratch;
    float* packed_values = packs_ ? packed_keys + scoring_.panels.size() : scratch;
    Scores scores{.data = packs_ ? packed_values + mixing_.panels.size() : scratch,
                  .stride = score_stride_,
                  .length = key_count_,
                  .scale = static_cast<float>(attributes_.scale),
                  .mask_row_stride = mask ? mask->stride(-2) : 0,
                  .mask_is_dense = mask && mask->stride(-1) != 0,
                  .zero_nan_rows = attributes_.zero_nan_rows};
    const Finish plain;
    const float* keys_at_hand = nullptr;
    const float* values_at_hand = nullptr;
    for (int64_t item = items.begin; item < items.end; ++item) {
      const auto [q_at, k_at, v_at, mask_at, y_at] = heads_.offsets(blocks_ == 1 ? item : item / blocks_);
      const int64_t first = blocks_ == 1 ? 0 : item % blocks_ * kBlockQueries;
      const float* queries = q.data<float>() + q_at + first * q.stride(-2);
      const MatrixView keys{k.data<float>() + k_at, k.stride(-1), k.stride(-2)};
      const MatrixView values{v.data<float>() + v_at, v.stride(-2), v.stride(-1)};
      float* results = y.data<float>() + y_at + first * y.stride(-2);
      scores.rows = std::min(kBlockQueries, queries_ - first);
      scores.mask = mask ? mask->data<float>() + mask_at + first * mask->stride(-2) : nullptr;
      if (!packs_) {
        for (int64_t r = 0; r < scores.rows; ++r) {
          multiply_vector(queries + r * q.stride(-2), keys, scores.data + r * score_stride_, k.dim(-1), key_count_);
        }
        weigh_scores(scores);
        for (int64_t r = 0; r < scores.rows; ++r) {
          multiply_vector(scores.data + r * score_stride_, values, results + r * y.stride(-2), key_count_, v.dim(-1));
        }
        continue;
      }
      // The blocks of one head, and heads that share their keys, pack them once.
      if (std::exchange(keys_at_hand, keys.data) != keys.data) scoring_.panels.pack_all(keys, packed_keys);
      if (std::exchange(values_at_hand, values.data) != values.data) mixing_.panels.pack_all(values, packed_values);
      const Interval rows{0, scores.rows};
      if (key_count_ > 0) {
        scoring_.multiply({queries, packed_keys, scores.data, nullptr, &plain}, rows, {0, scoring_.panels.count});
      }
      weigh_scores(scores);
      mixing_.multiply({scores.data, packed_values, results, nullptr, &plain}, rows, {0, mixing_.panels.count});
    }
  }

  ThreadPool& pool_;
  ir::Attention attributes_;
  IndexSpace<5> heads_;  // in q, k, v, the mask and the result
  int64_t queries_ = 0;
  int64_t key_count_ = 0;
  int64_t score_stride_ = 0;
  int64_t blocks_ = 0;
  int64_t block_cycles_ = 0;
  bool packs_ = false;
  Product scoring_;
  Product mixing_;
  Workspace workspace_;
};

std::optional<plan::Support> support(const ir::Node& node) {
  if (!is_all_float32(node)) return std::nullopt;
  plan::Support support{{Layout::Rows, Layout::Strided, Layout::Strided, Layout::Rows}, Layout::Rows};
  support.inputs.resize(node.inputs.size());
  return support;
}

std::unique_ptr<runtime::Kernel> compile(const StepSource& source) { return std::make_unique<AttentionKernel>(source); }

}  // namespace

const StepKind kAttentionStep{support, compile};

}  // namespace ranvier::cpu
