#include "onnx/ops/callback.h"

#include "ir/opaque.h"

namespace ranvier::onnx {
namespace {

class RoutineCallback final : public ir::Callback {
 public:
  using Work = std::function<std::vector<Datum>(std::span<const Datum>, StringPool&)>;

  RoutineCallback(std::string name, std::vector<ir::Type> results, Work work, bool is_pure)
      : name_(std::move(name)), results_(std::move(results)), work_(std::move(work)), is_pure_(is_pure) {}

  std::string name() const override { return name_; }
  bool is_pure() const override { return is_pure_; }
  ir::Inference infer(std::span<const ir::Type> /*inputs*/) const override { return {.types = results_}; }
  std::vector<Datum> run(std::span<const Datum> inputs, StringPool& strings) const override {
    return work_(inputs, strings);
  }

 private:
  std::string name_;
  std::vector<ir::Type> results_;
  Work work_;
  bool is_pure_;
};

}  // namespace

Terms call(const Node& n, const Terms& inputs, const std::vector<DType>& results, Routine routine, bool is_pure) {
  std::vector<ir::Type> types;
  types.reserve(results.size());
  for (const DType dtype : results) types.push_back(ir::Type::tensor(dtype, {Dim::unknown()}));
  auto work = [routine = std::move(routine)](std::span<const Datum> values, StringPool& strings) {
    std::vector<Tensor> tensors;
    for (const Datum& value : values) tensors.push_back(value.tensor());
    std::vector<Datum> flat;
    for (Tensor& result : routine(tensors, strings)) {
      result.shape = {result.count()};
      flat.emplace_back(std::move(result));
    }
    return flat;
  };
  return make_multiple(
      ir::Call{std::make_shared<RoutineCallback>(n.op_type(), std::move(types), std::move(work), is_pure)}, inputs);
}

Terms call_on_values(const Node& n, const Terms& inputs, std::vector<ir::Type> results, ValueRoutine routine) {
  auto work = [routine = std::move(routine)](std::span<const Datum> values, StringPool&) { return routine(values); };
  return make_multiple(
      ir::Call{std::make_shared<RoutineCallback>(n.op_type(), std::move(results), std::move(work), true)}, inputs);
}

}  // namespace ranvier::onnx
