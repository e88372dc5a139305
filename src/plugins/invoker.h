#pragma once

#include <optional>

#include "plugins/registry.h"
#include "ranvier/plugin.h"

namespace ranvier::runtime {
class Launch;
}

namespace ranvier::plugins {

// One node of a plugin's operator. Its workspace is one more output, so that the planner places it.
class Invoker final : public ir::Callback {
 public:
  Invoker(const RanvierOperator& op, const Usage& usage);
  Invoker(const Invoker&) = delete;
  ~Invoker() override;

  // Null unless `node` calls a plugin, and on no strings: then a device can lend the plugin its own buffers.
  static const Invoker* of(const ir::Node& node);

  std::string name() const override { return op_.name; }
  bool is_pure() const override { return (op_.flags & RANVIER_IMPURE) == 0; }
  ir::Inference infer(std::span<const ir::Type> inputs) const override;
  std::vector<Datum> run(std::span<const Datum> inputs, StringPool& strings) const override;

  bool runs_on_cuda() const { return op_.run_cuda != nullptr; }

  // What one caller of the next `run` keeps for it.
  struct Room {
    std::vector<RanvierTensor> operands;
    std::vector<Extents> shapes;
  };
  Room room() const { return {std::vector<RanvierTensor>(operand_count()), std::vector<Extents>(output_count_ + 1)}; }
  // On the CPU, or else on a CUDA stream. It does not touch the heap.
  void run(const ir::Node& node, runtime::Launch& launch, Room& room, std::optional<void*> stream = {}) const;

 private:
  class Exchange;

  size_t operand_count() const { return has_input_.size() + output_count_; }

  const RanvierOperator& op_;
  std::vector<bool> has_input_;
  size_t output_count_;
  void* state_ = nullptr;
};

}  // namespace ranvier::plugins
