#pragma once

#include "cuda/facilities.h"
#include "cuda/schedule/control_kernel.h"
#include "cuda/step.h"

namespace ranvier::cuda {

// What a step needs on a GPU, besides its kernel.
struct Duties {
  // For each input and then each output: its offset in bytes, and that offset's cell, or -1 where the host knows it.
  Dims offsets;
  std::vector<int> cells;
  // While recording, it is launched at this step, and does the work of the bookkeeping steps just before too.
  std::optional<ControlKernel> control;
  bool ends_turn_on_card = false;  // it is the last step of a conditional loop's body
  // Of a loop: the kernel that ends a turn on the card, and the kernel that is the whole loop.
  std::optional<ControlKernel> end_of_turn;
  std::unique_ptr<PersistentLoop> persistent;
  Dim end;  // the turn before which the card stops: the limit, or for a growing loop a symbol that each stretch sets
  std::unique_ptr<Step> varying;  // what takes the place of the step's kernel in a stretch
};

class VaryingWorkshop final : public Workshop {
 public:
  explicit VaryingWorkshop(const Workshop& usual) : usual_(usual) {}

  bool sizes_vary() const override { return true; }
  const Hardware& hardware() const override { return usual_.hardware(); }
  Precision precision() const override { return usual_.precision(); }
  const Function& function(const std::string& source, std::string_view entry) const override {
    return usual_.function(source, entry);
  }
  runtime::DeviceMemory upload(const Tensor& constant) const override { return usual_.upload(constant); }

 private:
  const Workshop& usual_;
};

// How a program runs on a GPU. It is immutable, and shared by the program's executors.
class Schedule final : public runtime::Schedule {
 public:
  // Labels the program's steps, and asks for the kernels that it needs.
  Schedule(runtime::CompiledProgram& program, std::shared_ptr<const Facilities> facilities,
           const runtime::ConstantSource& constants);

  std::unique_ptr<runtime::Executor::State> make_executor(runtime::Allowance& allowance) const override;

  const runtime::CompiledProgram& program() const { return program_; }
  const Roles& roles() const { return roles_; }
  const Role& role(const plan::Step& step) const { return roles_.of_step.at(&step); }
  const Duties& duties(const plan::Step& step) const { return duties_.at(&step); }
  size_t cell_count() const { return cells_.dims.size(); }
  int cell_of(Dim symbol) const { return cells_.index.at(symbol); }

 private:
  void place_offsets(const plan::Routine& routine);
  void write_control(const plan::Routine& routine, const plan::Step* loop, const runtime::ConstantSource& constants);
  void enter_region(ControlWriter& writer, const plan::Step& step);
  bool may_persist(const plan::Step& loop) const;
  std::string label_of(const plan::Step& step) const;

  runtime::CompiledProgram& program_;
  std::shared_ptr<const Facilities> facilities_;
  VaryingWorkshop varying_workshop_{*facilities_};
  Roles roles_;
  Cells cells_;
  std::unordered_map<const plan::Step*, Duties> duties_;
};

}  // namespace ranvier::cuda
