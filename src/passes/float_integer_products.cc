#include <algorithm>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace ranvier::passes {
namespace {

using namespace ir;

// float32 holds every whole number up to this, so sums that stay within it are exact in any order.
constexpr int64_t kExactInFloat = int64_t{1} << 24;
// A deeper product would be cut into so many parts that it is better left alone.
constexpr int64_t kMostParts = 256;

// Where `value` is made of integers of at most 8 bits, perhaps less a zero point.
std::optional<Range> quantized_range(const Value* value, bool may_subtract = true) {
  if (is_integer(value->dtype()) && bits_of(value->dtype()) <= 8) {
    const int64_t count = int64_t{1} << bits_of(value->dtype());
    return is_signed_integer(value->dtype()) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
  }
  if (value->dtype() != DType::Int32) return std::nullopt;
  if (const Constant* constant = made_by<Constant>(value); constant && constant->value.count() > 0) {
    const auto [low, high] = std::ranges::minmax(std::span(constant->value.as<int32_t>(), constant->value.count()));
    return Range{low, high};
  }
  if (mapped_by(value, Fn::Cast) || made_by<Reshape>(value) || made_by<Transpose>(value)) {
    return quantized_range(value->node->inputs[0], may_subtract);
  }
  if (!may_subtract || !mapped_by(value, Fn::Sub)) return std::nullopt;
  const std::optional<Range> a = quantized_range(value->node->inputs[0], false);
  const std::optional<Range> b = quantized_range(value->node->inputs[1], false);
  return a && b ? std::optional(Range{a->low - b->high, a->high - b->low}) : std::nullopt;
}

int64_t magnitude_of(const Value* value) {
  const Range range = quantized_range(value).value_or(Range{0, kExactInFloat});
  return std::clamp<int64_t>(std::max(-range.low, range.high), 1, kExactInFloat);
}

bool multiplies_integers(const Node& node) { return node.op.is<MatMul>() && node.output()->dtype() == DType::Int32; }

class FloatIntegerProducts : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value* improve(const Node& node) override {
    if (!multiplies_integers(node) || !node.inputs[1]->dim(-2).is_constant()) return nullptr;
    const int64_t depth = node.inputs[1]->dim(-2).constant();
    const int64_t exact_depth = kExactInFloat / (magnitude_of(node.inputs[0]) * magnitude_of(node.inputs[1]));
    if (exact_depth <= 1 || depth == 0 || depth > kMostParts * exact_depth) return nullptr;

    const int64_t part = divide_up(depth, divide_up(depth, exact_depth));
    Value* a = b_.cast(now(node.inputs[0]), DType::Float32);
    Value* sum = nullptr;
    for (int64_t start = 0; start < depth; start += part) {
      const int64_t size = std::min(part, depth - start);
      Value* rows = b_.cast(b_.slice(now(node.inputs[1]), -2, start, size), DType::Float32);
      Value* product = b_.cast(b_.matmul(b_.slice(a, -1, start, size), rows), DType::Int32);
      sum = sum ? b_.map(Fn::Add, {sum, product}) : product;
    }
    return sum;
  }
};

}  // namespace

const Pass kFloatIntegerProducts{"float_integer_products", multiplies_integers, run_rewriter<FloatIntegerProducts>};

}  // namespace ranvier::passes
