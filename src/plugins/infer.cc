// Asking a plugin for the types of its outputs.
#include "base/error.h"
#include "plugins/first_failure.h"
#include "plugins/invoker.h"

namespace ranvier::plugins {
namespace {

static_assert(RANVIER_MAX_RANK == kMaxRank);

class Inquiry : public RanvierInference, public FirstFailure {
 public:
  Inquiry() : RanvierInference() {
    workspace_size = handle(0);
    constant = [](RanvierInference* self, int64_t value) { return of(self).handle(value); };
    decided_by_data = [](RanvierInference* self) { return of(self).handle(Dim::unknown()); };
    combine = [](RanvierInference* self, int32_t operation, RanvierSize a, RanvierSize b) {
      Inquiry& inquiry = of(self);
      Dim result;
      inquiry.guard([&] { result = inquiry.apply(operation, inquiry.definite(a), inquiry.definite(b)); });
      return inquiry.handle(result);
    };
    known = [](RanvierInference* self, RanvierSize size, int64_t* value) -> int32_t {
      Dim found = Dim::unknown();
      of(self).guard([&] { found = of(self).dim(size); });
      if (found.is_constant()) *value = found.constant();
      return found.is_constant();
    };
    require = [](RanvierInference* self, RanvierSize condition, const char* message) {
      Inquiry& inquiry = of(self);
      inquiry.guard([&] {
        inquiry.check(negate(equal(inquiry.definite(condition), 0)), message ? message : "its shapes do not fit");
      });
    };
  }

  RanvierSize handle(Dim dim) {
    dims_.push_back(dim);
    return {std::ssize(dims_) - 1};
  }

  Dim dim(RanvierSize size) const {
    if (size.id < 0 || size.id >= std::ssize(dims_)) fail("its plugin uses a RanvierSize that Ranvier did not make");
    return dims_[size.id];
  }

  Dim definite(RanvierSize size) const {
    if (dim(size).is_unknown()) fail("its plugin computes with a size that data decides");
    return dim(size);
  }

  void check(Dim condition, std::string message, Dims values = {}) {
    if (proven(condition)) return;
    ir::Check made{condition, std::move(message), std::move(values)};
    if (condition == 0) throw ShapeError(describe_failure(made, [](Dim value) { return to_string(value); }));
    result.checks.push_back(std::move(made));
  }

  ir::Inference result;

 private:
  static Inquiry& of(RanvierInference* self) { return *static_cast<Inquiry*>(self); }

  Dim apply(int32_t operation, Dim a, Dim b) {
    switch (operation) {
      case RANVIER_ADD: return a + b;
      case RANVIER_SUBTRACT: return a - b;
      case RANVIER_MULTIPLY: return a * b;
      case RANVIER_FLOOR_DIVIDE: return floor_div(a, b);
      case RANVIER_MIN: return min(a, b);
      case RANVIER_MAX: return max(a, b);
      case RANVIER_BROADCAST:
        check(can_broadcast(a, b), "the sizes {} and {} do not broadcast", {a, b});
        return broadcast(a, b);
      case RANVIER_EQUAL: return equal(a, b);
      case RANVIER_LESS: return less(a, b);
      default: fail("its plugin combines sizes by operation {}, which does not exist", operation);
    }
  }

  Dims dims_;
};

ir::Type type_of_output(Inquiry& inquiry, size_t index) {
  const RanvierType& type = inquiry.outputs[index];
  if (type.dtype <= 0 || type.dtype >= kDTypeCount) fail("its plugin gives output {} no element type", index);
  if (type.rank < 0 || type.rank > kMaxRank) fail("its plugin gives output {} the rank {}", index, type.rank);
  Shape shape;
  for (const RanvierSize size : std::span(type.shape, type.rank)) {
    const Dim dim = shape.emplace_back(inquiry.dim(size));
    if (!dim.is_unknown()) inquiry.check(less_equal(0, dim), fmt::format("output {} has a size of {{}}", index), {dim});
  }
  return ir::Type::tensor(static_cast<DType>(type.dtype), std::move(shape));
}

}  // namespace

ir::Inference Invoker::infer(std::span<const ir::Type> inputs) const {
  Inquiry inquiry;
  std::vector<RanvierType> types(operand_count());
  const ir::Type* next = inputs.data();
  for (size_t i = 0; i < has_input_.size(); ++i) {
    if (!has_input_[i]) continue;
    const ir::Type& input = *next++;
    types[i].dtype = static_cast<int32_t>(input.dtype);
    for (const Dim dim : input.shape) types[i].shape[types[i].rank++] = inquiry.handle(dim);
  }
  inquiry.input_count = has_input_.size();
  inquiry.inputs = types.data();
  inquiry.output_count = output_count_;
  inquiry.outputs = types.data() + has_input_.size();

  const char* message = op_.infer(state_, &inquiry);
  inquiry.rethrow();
  if (message != nullptr) fail("{}", message);

  for (size_t i = 0; i < output_count_; ++i) inquiry.result.types.push_back(type_of_output(inquiry, i));
  inquiry.result.types.push_back(ir::Type::tensor(DType::UInt8, {max(inquiry.definite(inquiry.workspace_size), 0)}));
  return std::move(inquiry.result);
}

}  // namespace ranvier::plugins
