#include "runtime/program.h"

#include <algorithm>

#include "base/error.h"
#include "ir/opaque.h"
#include "ir/uses.h"
#include "reference/interpreter.h"
#include "runtime/compiled.h"

namespace ranvier::runtime {
namespace {

using plan::Step;

class StepCompiler {
 public:
  explicit StepCompiler(Program::Compiled& program) : program_(program), uses_(*program.module.graph) {}

  void compile(const plan::Routine& routine) {
    for (const Step& step : routine.steps) {
      try {
        program_.steps[&step] = compile(step);
      } catch (const Error& error) {
        fail("{}: {}", ir::describe(step.origins.empty() ? nullptr : step.origins[0]), error.what());
      }
      for (const plan::Routine& inner : step.routines) compile(inner);
    }
  }

  ViewSlots slots_of(const plan::View& view) {
    return {add(view.shape), add(view.strides),
            program_.sizes.add(view.offset * static_cast<int64_t>(size_of(view.dtype)))};
  }

  // A constant that several nodes use is computed once, which also lets a device see that they are the same weights.
  Tensor evaluate(const ir::Value& value) {
    if (const auto found = shared_constants_.find(&value); found != shared_constants_.end()) return found->second;
    Tensor tensor = reference::evaluate_constant(value, *program_.module.strings);
    if (uses_.of(&value).size() > 1 || is_behind_shared_transpose(value)) shared_constants_[&value] = tensor;
    return tensor;
  }

 private:
  // A device may ask for what a transposed weight is made from.
  bool is_behind_shared_transpose(const ir::Value& value) const {
    const ir::Node* user = uses_.only_user(&value);
    return user && user->op.is<ir::Transpose>() && uses_.of(user->output()).size() > 1;
  }

  CompiledStep compile(const Step& step) {
    CompiledStep compiled;
    Dims watched;
    const auto watch = [&](const Dims& dims) { watched.insert(watched.end(), dims.begin(), dims.end()); };
    for (const auto* places : {&step.inputs, &step.outputs}) {
      for (const plan::Place& place : *places) {
        compiled.views.push_back(slots_of(place.view));
        watch(place.view.shape);
        watch(place.view.strides);
        if (places == &step.outputs && place.is_view() && !program_.plan.buffers[place.view.buffer].reserved) {
          watch(program_.plan.buffers[place.view.buffer].shape);
        }
      }
    }
    if (step.kind == Step::Kind::Check) watch({step.check.condition});
    if (step.kind == Step::Kind::LayOutArena) watch(program_.module.graph->symbols);
    if (step.task.node) watch(step.task.node->op.dims());
    add(watched);
    set_watched(compiled, watched, step.task.node ? step.task.node->symbols : Dims{});
    if (step.kind != Step::Kind::Compute) add_unwatched(step);
    if (step.kind == Step::Kind::Compute) {
      compiled.kernel = program_.device->compile(step.task, [&](const ir::Value& value) { return evaluate(value); });
    }
    return compiled;
  }

  void set_watched(CompiledStep& compiled, const Dims& dims, const Dims& own_symbols) {
    for (const Dim dim : dims) {
      for_each_symbol(dim, [&](Dim symbol) {
        const int slot = program_.sizes.slot(symbol);
        if (std::ranges::count(own_symbols, symbol) > 0 || std::ranges::count(compiled.watched, slot) > 0) return;
        compiled.watched.push_back(slot);
        compiled.foreseeable &= std::ranges::count(program_.module.graph->symbols, symbol) > 0;
      });
    }
  }

  // The sizes that a step reads or sets each time it runs.
  void add_unwatched(const Step& step) {
    const plan::Reservation& room = step.reservation;
    add({step.condition, step.turn, step.limit, step.turns, room.outer, room.inner, room.capacity, room.kept,
         room.needed});
    add(step.dims);
    add(step.check.values);
    for (const auto& [symbol, value] : step.assignment.symbols) add({symbol, value});
  }

  std::vector<int> add(const Dims& dims) {
    std::vector<int> slots;
    for (const Dim dim : dims) slots.push_back(program_.sizes.add(dim));
    return slots;
  }

  Program::Compiled& program_;
  const ir::Uses uses_;
  std::unordered_map<const ir::Value*, Tensor> shared_constants_;
};

}  // namespace

Program::Program(ir::Module module, std::shared_ptr<const Device> device, Optimizer optimizer)
    : compiled_(new Compiled{std::move(module), std::move(device), std::move(optimizer)}) {
  Compiled& program = *compiled_;
  const std::shared_ptr<void> active = program.device->activate();
  program.plan = plan::make_plan(program.module, *program.device);
  StepCompiler compiler(program);
  compiler.compile(program.plan.main);
  for (const plan::Place& place : program.plan.parameters) compiler.slots_of(place.view);
  for (const plan::Place& place : program.plan.results) program.results.push_back(compiler.slots_of(place.view));
  for (const plan::Block& block : program.plan.blocks) {
    program.constants.push_back(block.constant ? program.device->upload(compiler.evaluate(*block.constant)) : nullptr);
  }
  program.device->finish(program, [&](const ir::Value& value) { return compiler.evaluate(value); });
}

Program::~Program() {
  const std::shared_ptr<const Device> device = compiled_->device;
  const std::shared_ptr<void> active = device->activate();
  compiled_.reset();
}

const ir::Module& Program::module() const { return compiled_->module; }

std::shared_ptr<const Program> CompiledProgram::variant(const ir::Node& deferred, const std::string& signature,
                                                        std::span<const Datum> inputs) const {
  const std::lock_guard lock(variants_mutex);
  const std::pair key(&deferred, signature);
  if (const auto found = variants.find(key); found != variants.end()) return found->second;
  ir::Module lowered = deferred.op.as<ir::Deferred>().region->lower(inputs);
  if (optimizer) optimizer(lowered);
  if (variants.size() == kKeptVariants) variants.clear();
  auto program = std::make_shared<const Program>(std::move(lowered), device, optimizer);
  return variants[key] = std::move(program);
}

}  // namespace ranvier::runtime
