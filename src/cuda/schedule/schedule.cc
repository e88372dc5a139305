#include "cuda/schedule/schedule.h"

#include <algorithm>

#include "cuda/execution/executor.h"
#include "cuda/steps/steps.h"

namespace ranvier::cuda {

using Kind = plan::Step::Kind;

Schedule::Schedule(runtime::CompiledProgram& program, std::shared_ptr<const Facilities> facilities,
                   const runtime::ConstantSource& constants)
    : program_(program),
      facilities_(std::move(facilities)),
      roles_(assign_roles(program, facilities_->options.use_conditionals)) {
  place_offsets(program.plan.main);
  write_control(program.plan.main, nullptr, constants);
  for (auto& [step, compiled] : program.steps) compiled.label = label_of(*step);
}

std::unique_ptr<runtime::Executor::State> Schedule::make_executor(runtime::Allowance& allowance) const {
  if (!allowance.queue) allowance.queue = program_.device->make_queue(allowance);
  return make_gpu_executor(*this, allowance);
}

// In the plan's order, so that the kernels' sources are the same on every build, and the caches serve.
void Schedule::place_offsets(const plan::Routine& routine) {
  for (const plan::Step& step : routine.steps) {
    for (const Dim symbol : role(step).sets) {
      if (roles_.moves(symbol)) cells_.add(symbol);
    }
    Duties& duties = duties_[&step];
    for (const auto* places : {&step.inputs, &step.outputs}) {
      for (const plan::Place& place : *places) {
        const Dim offset = place.view.offset * static_cast<int64_t>(size_of(place.view.dtype));
        duties.offsets.push_back(offset);
        program_.sizes.add(place.view.offset);  // a persistent kernel may ask for it
        duties.cells.push_back(step.kind == Kind::Compute && roles_.moves(offset) ? cells_.add(offset) : -1);
      }
    }
    for (const plan::Routine& inner : step.routines) place_offsets(inner);
  }
}

// Neighbouring bookkeeping steps share a kernel, with each other and with the start or end of a region.
void Schedule::write_control(const plan::Routine& routine, const plan::Step* loop,
                             const runtime::ConstantSource& constants) {
  ControlWriter writer(roles_, cells_);
  const plan::Step* last = nullptr;
  const auto flush = [&] {
    if (!writer.empty()) duties_.at(last).control = writer.finish(*facilities_);
  };
  for (const plan::Step& step : routine.steps) {
    const bool on_card = role(step).on_card;
    const bool only_swaps = step.kind == Kind::Assign && role(step).sets.empty() && !role(step).waits;
    if (step.kind == Kind::Check || only_swaps) continue;
    Duties& duties = duties_.at(&step);
    if (step.kind == Kind::Loop && may_persist(step)) {
      duties.persistent = compile_persistent_loop(program_.plan, step, constants, *facilities_);
    }
    if (role(step).varies) duties.varying = compile_step(step.task, constants, varying_workshop_);
    if (!on_card || duties.persistent || !role(step).lent.empty() || !writer.has_room_for(step, program_.plan)) flush();
    last = &step;
    if (on_card && step.routines.empty()) {
      writer.add(step);
    } else if (on_card) {
      enter_region(writer, step);
      flush();
    }
    for (const plan::Routine& inner : step.routines) {
      write_control(inner, on_card && step.kind == Kind::Loop ? &step : nullptr, constants);
    }
  }
  if (loop == nullptr) return flush();
  if (!routine.steps.empty()) duties_.at(&routine.steps.back()).ends_turn_on_card = true;
  writer.end_turn(*loop, duties_.at(loop).end);
  duties_.at(loop).end_of_turn = writer.finish(*facilities_);
}

void Schedule::enter_region(ControlWriter& writer, const plan::Step& step) {
  if (step.kind == Kind::Branch) return writer.enter_branch(step);
  Dim& end = duties_.at(&step).end = step.limit;
  if (role(step).lent.empty()) return writer.enter_loop(step);
  end = program_.module.symbols->symbol("end", {0, INT64_MAX});
  program_.sizes.add(end);
  writer.enter_stretch(step, end);
}

bool Schedule::may_persist(const plan::Step& loop) const {
  const auto is_known = [&](Dim symbol) { return symbol == loop.turn || !roles_.moves(symbol); };
  const auto is_plain = [&](const plan::Step& step) {
    const auto changes = [&](Dim dim) { return depends_on(dim, loop.turn); };
    return step.routines.empty() && step.kind != Kind::ReadSizes && !role(step).waits && role(step).sets.empty() &&
           std::ranges::all_of(role(step).reads, is_known) &&
           std::ranges::none_of(bound_dims(program_.plan, step), changes);
  };
  return loop.condition == 1 && role(loop).lent.empty() && !roles_.moves(loop.limit) &&
         std::ranges::all_of(loop.routines[0].steps, is_plain);
}

std::string Schedule::label_of(const plan::Step& step) const {
  const Role& its = role(step);
  switch (step.kind) {
    case Kind::Compute:
      if (program_.steps.at(&step).kernel) return {};
      return fmt::format("host.{}",
                         step.task.kind == plan::Task::Kind::Node ? name_of(step.task.node->op.kind()) : "formula");
    case Kind::Box: return "host.box";
    case Kind::ReadSizes: return its.on_card ? "" : "read_sizes.wait";
    case Kind::Loop:
      if (duties(step).persistent) return "loop.persistent";
      if (!its.lent.empty()) return "loop.growing";
      return its.on_card ? "loop.conditional" : its.waits ? "loop.waiting" : "loop.unrolled";
    case Kind::Branch: return its.on_card ? "branch.conditional" : "";
    default: return {};
  }
}

}  // namespace ranvier::cuda
