#include "onnx/ops/callback.h"

#include "ir/opaque.h"

namespace ranvier::onnx {
namespace {

class RoutineCallback final : public ir::Callback {
 public:
  RoutineCallback(std::string name, std::vector<DType> results, Routine routine, bool is_pure)
      : name_(std::move(name)), results_(std::move(results)), routine_(std::move(routine)), is_pure_(is_pure) {}

  std::string name() const override { return name_; }
  bool is_pure() const override { return is_pure_; }

  ir::Inference infer(std::span<const ir::Type> /*inputs*/) const override {
    ir::Inference inference;
    for (const DType dtype : results_) inference.types.push_back(ir::Type::tensor(dtype, {Dim::unknown()}));
    return inference;
  }

  std::vector<Datum> run(std::span<const Datum> inputs, StringPool& strings) const override {
    std::vector<Tensor> tensors;
    for (const Datum& input : inputs) tensors.push_back(input.tensor());
    std::vector<Datum> results;
    for (Tensor& result : routine_(tensors, strings)) {
      result.shape = {result.count()};
      results.emplace_back(std::move(result));
    }
    return results;
  }

 private:
  std::string name_;
  std::vector<DType> results_;
  Routine routine_;
  bool is_pure_;
};

}  // namespace

Terms call(const Node& n, const Terms& inputs, std::vector<DType> results, Routine routine, bool is_pure) {
  return make_multiple(
      ir::Call{std::make_shared<RoutineCallback>(n.op_type(), std::move(results), std::move(routine), is_pure)},
      inputs);
}

}  // namespace ranvier::onnx
