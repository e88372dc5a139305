// The half precisions, as a rewrite of the graph. Large products and convolutions take and give 16-bit floats, and what
// lies between them keeps that type as long as it cannot make a value much larger. All else stays float32.
#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "cuda/steps/recurrence.h"
#include "cuda/steps/steps.h"
#include "passes/rewriter.h"
#include "reference/interpreter.h"

namespace ranvier::cuda {
namespace {

using namespace ir;
using ValueSet = std::unordered_set<const Value*>;

bool is_product(const Node& node) {
  return node.op.is<MatMul>() || node.op.is<Conv>() || node.op.is<ConvTranspose>() || node.op.is<Attention>();
}

bool is_view(const Node& node) {
  return node.op.is<Reshape>() || node.op.is<Transpose>() || node.op.is<Slice>() || node.op.is<Broadcast>();
}

// Whether the result lies within the range of the first input.
bool only_moves_or_averages(const Node& node) {
  if (const auto* pool = node.op.get_if<Pool>()) return pool->pooling != Pooling::Sum;
  if (const auto* reduce = node.op.get_if<Reduce>())
    return reduce->reduction != Reduction::Sum && reduce->reduction != Reduction::Product;
  if (const auto* resize = node.op.get_if<Resize>()) return resize->outside_value == 0;
  return is_view(node) || node.op.is<Gather>() || node.op.is<GatherNd>() || node.op.is<GridSample>();
}

bool is_activation(Fn fn) {
  using enum Fn;
  constexpr std::array kActivations{Relu, Clip, Sigmoid, Tanh, Silu, Gelu, GeluTanh, HardSwish};
  return std::ranges::count(kActivations, fn) > 0;
}

// What is decided before anything is rewritten.
class NarrowingPlan {
 public:
  NarrowingPlan(const Module& module, DType narrow) : module_(module), narrow_(narrow) {
    std::vector<const Node*> nodes;
    for_each_node(*module.graph, [&](const Node& node) {
      nodes.push_back(&node);
      if (!node.op.is<Loop>()) return;
      for_each_node(*node.regions[0], [&](const Node& inner) { in_loops_.insert(&inner); });
    });
    std::ranges::reverse(nodes);
    for (const Node* node : nodes) find_exact(*node);
    const Uses uses(*module.graph);
    for (const Node* node : nodes) find_narrow(*node, uses);
  }

  bool is_exact(const Value* value) const { return exact_.contains(value); }
  bool narrows(const Node& product) const { return products_.contains(&product); }
  // Some product reads it in 16 bits, perhaps through views.
  bool is_read_narrow(const Value* value) const { return read_narrow_.contains(value); }
  // Nothing reads it otherwise.
  bool is_only_read_narrow(const Value* value) const { return only_read_narrow_.contains(value); }

  // A weight or bias must fit float16 with room to spare. A mask, such as -1e4, -1e9 or minus infinity, does not.
  bool fits(const Value* constant) const {
    constexpr float kLargest = 4096;
    while (is_view(*constant->node)) constant = constant->node->inputs[0];
    const Tensor tensor = reference::evaluate_constant(*constant, *module_.strings);
    // The largest float32 would round to infinity in bfloat16.
    const float largest = narrow_ == DType::Float16 ? kLargest : 1e30F;
    const std::span values(tensor.as<float>(), tensor.count());
    return std::ranges::count_if(values, [&](float x) { return !(std::abs(x) <= largest); }) == 0;
  }

 private:
  // Sizes, indices, counters and coordinates stay wide, back to and including the product that they come from.
  void find_exact(const Node& node) {
    const Map* map = node.op.get_if<Map>();
    const auto is_exact_output = [&](const auto& output) { return is_exact(output.get()); };
    if (map && ((map->fn == Fn::Cast && is_integer(map->to)) || map->fn == Fn::BitCast)) exact_.insert(node.inputs[0]);
    if (node.op.is<GridSample>() || node.op.is<Resize>()) exact_.insert(node.inputs.begin() + 1, node.inputs.end());
    if (node.op.is<SuppressBoxes>()) exact_.insert(node.inputs[0]);
    if (is_product(node) || !std::ranges::any_of(node.outputs, is_exact_output)) return;
    for (const Value* input : node.inputs) {
      if (input->dtype() == DType::Float32) exact_.insert(input);
    }
    for (const auto& region : node.regions) exact_.insert(region->results.begin(), region->results.end());
  }

  bool is_worth_narrowing(const Node& node) const {
    constexpr int64_t kLeastDepth = 16;
    if (node.op.is<Attention>()) return true;
    const auto is_unfit = [&](const Value* input) { return input->is_constant && !fits(input); };
    if (!node.op.is<MatMul>()) return !std::ranges::any_of(node.inputs, is_unfit);
    const Value* a = node.inputs[0];
    const Value* b = node.inputs[1];
    if (b->dim(-2).range().high < kLeastDepth) return false;
    // A small recurrent cell gains nothing, and its errors would add up from turn to turn.
    if (in_loops_.contains(&node) && b->is_constant &&
        product(b->shape()).range().high <= kMostRecurrentWeightBytes / 4)
      return false;
    // The product of two activations is where float16 overflows, unless one of them sums to 1.
    while (a->node && is_view(*a->node)) a = a->node->inputs[0];
    const bool is_bounded = a->is_constant || b->is_constant || made_by<Softmax>(a) || narrow_ == DType::BFloat16;
    return is_bounded && !std::ranges::any_of(node.inputs, is_unfit);
  }

  // A node's users have been seen before it.
  void find_narrow(const Node& node, const Uses& uses) {
    if (node.outputs.size() != 1 || node.output()->dtype() != DType::Float32 || node.output()->is_constant) return;
    const Value* result = node.output();
    if (is_product(node) && !is_exact(result) && is_worth_narrowing(node)) products_.insert(&node);
    const auto reads = [&](const Node* user, const ValueSet& further) {
      if (user == nullptr) return false;
      if (narrows(*user)) return !user->op.is<Attention>() || user->inputs.size() < 4 || user->inputs[3] != result;
      return (is_view(*user) || user->op.is<Concat>()) && further.contains(user->output());
    };
    if (std::ranges::any_of(uses.of(result), [&](const Node* user) { return reads(user, read_narrow_); }))
      read_narrow_.insert(result);
    if (std::ranges::all_of(uses.of(result), [&](const Node* user) { return reads(user, only_read_narrow_); }))
      only_read_narrow_.insert(result);
  }

  const Module& module_;
  DType narrow_;
  std::unordered_set<const Node*> in_loops_;
  std::unordered_set<const Node*> products_;
  ValueSet exact_;
  ValueSet read_narrow_;
  ValueSet only_read_narrow_;
};

// Each narrow value is also cast back to float32, for whoever needs that. The casts that nobody uses are dropped.
class Narrower : public passes::Rewriter {
 public:
  Narrower(Module& module, const NarrowingPlan& plan, DType narrow) : Rewriter(module), plan_(plan), narrow_(narrow) {}

 private:
  Value* improve(const Node& node) override {
    if (node.outputs.size() != 1 || !node.regions.empty()) return nullptr;
    const Value* result = node.output();
    twins_.erase(result);  // a loop's body may be built again
    if (!result->type.is_tensor() || result->dtype() != DType::Float32 || result->is_constant || plan_.is_exact(result))
      return nullptr;
    const size_t narrowed = narrowed_inputs(node);
    if (narrowed == 0 && !(node.op.is<Map>() && plan_.is_only_read_narrow(result))) return nullptr;
    Values inputs = now(node.inputs);
    for (size_t i = 0; i < narrowed; ++i) inputs[i] = narrow(node.inputs[i]);
    // A formula narrows as it stores.
    Value* made = b_.cast(b_.add(node.op.with_dims([&](Dim dim) { return now(dim); }), inputs), narrow_);
    twins_[result] = made;
    return b_.cast(made, DType::Float32);
  }

  // How many of the node's inputs, from the first, it takes in 16 bits.
  size_t narrowed_inputs(const Node& node) const {
    const size_t all = node.inputs.size();
    if (plan_.narrows(node)) return std::min<size_t>(all, 3);  // attention's mask stays wide
    const auto is_narrow = [&](const Value* value) { return twins_.contains(value); };
    if (!std::ranges::any_of(node.inputs, is_narrow)) return 0;
    const bool all_fit = std::ranges::all_of(node.inputs, [&](const Value* value) {
      return value->dtype() == DType::Float32 &&
             (is_narrow(value) || (value->is_constant ? plan_.fits(value) : plan_.is_read_narrow(value)));
    });
    if (const Map* map = node.op.get_if<Map>())
      return (map->fn == Fn::Add || is_activation(map->fn)) && all_fit ? all : 0;
    if (node.op.is<Concat>()) return all_fit || plan_.is_only_read_narrow(node.output()) ? all : 0;
    if (node.op.is<Pad>()) return all_fit ? all : 0;
    // These compute in float32 whatever they store.
    if (node.op.is<Softmax>() || node.op.is<Normalize>())
      return all_fit && plan_.is_read_narrow(node.output()) ? all : 0;
    return only_moves_or_averages(node) && is_narrow(node.inputs[0]) ? 1 : 0;
  }

  Value* narrow(const Value* old) {
    const auto twin = twins_.find(old);
    return twin != twins_.end() ? twin->second : b_.cast(now(old), narrow_);
  }

  const NarrowingPlan& plan_;
  DType narrow_;
  std::unordered_map<const Value*, Value*> twins_;  // the narrow form of an old value
};

}  // namespace

void specialize(ir::Module& module, const Workshop& workshop) {
  const Precision precision = workshop.precision();
  // Turing has no arithmetic in bfloat16, and a precision only permits.
  if (precision != Precision::Fp16 && (precision != Precision::Bf16 || workshop.hardware().architecture < 80)) return;
  const DType narrow = precision == Precision::Fp16 ? DType::Float16 : DType::BFloat16;
  const NarrowingPlan plan(module, narrow);
  Narrower(module, plan, narrow).run();
}

}  // namespace ranvier::cuda
