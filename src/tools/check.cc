#include "tools/check.h"

#include <algorithm>

#include "runtime/compiled.h"
#include "tools/edit.h"
#include "tools/tensorrt/tensorrt.h"

namespace ranvier::tools {
namespace {

constexpr int64_t kFewElements = 256;

void collect_steps(const runtime::Program& program, const plan::Routine& routine, std::vector<PlannedStep>& steps) {
  for (const plan::Step& step : routine.steps) {
    const auto is_small = [](const plan::Place& place) {
      return !place.is_view() || product(place.view.shape).range().high <= kFewElements;
    };
    PlannedStep& planned =
        steps.emplace_back(PlannedStep{name_of(step, program.compiled().steps.at(&step)), step.origins});
    std::erase(planned.origins, nullptr);
    planned.computes = step.kind == plan::Step::Kind::Compute || step.kind == plan::Step::Kind::Deferred;
    planned.is_small = std::ranges::all_of(step.inputs, is_small) && std::ranges::all_of(step.outputs, is_small);
    for (const plan::Routine& inner : step.routines) collect_steps(program, inner, steps);
  }
}

std::vector<Remark> with_remedies(std::vector<Remark> faults) {
  for (Remark& fault : faults) {
    if (!fault.remedy.empty()) continue;
    fault.remedy = fault.node
                       ? "check the shapes given, mend it where the model is made, or bypass it with 'ranvier edit'"
                       : "export the model again";
  }
  return faults;
}

std::vector<Remark> notes_on(const detail::Core& core) {
  const bool is_cpu = core.settings().device == "cpu";
  std::vector<Remark> notes;
  std::set<std::pair<const ir::Origin*, std::string>> said;
  for (const PlannedStep& step : steps_in(core.program())) {
    Remark note;
    if (step.kernel == "deferred") {
      note = {
          "a rank, or an operand such as its axes, is known only at run time, so it and what follows from it are "
          "compiled on first use",
          "give each input a shape, and export such operands as constants"};
    } else if (step.kernel.starts_with("reference.") &&
               !(is_cpu && (step.is_small || step.kernel.starts_with("reference.list_")))) {
      note = {fmt::format("it runs on {}, {}", is_cpu ? "a plain, slow kernel" : "the host, with copies both ways",
                          step.kernel),
              "'ranvier bench --profile' shows whether that matters"};
    }
    if (note.cause.empty() || step.origins.empty() || !said.emplace(step.origins[0], note.cause).second) continue;
    note.node = std::make_shared<const ir::Origin>(*step.origins[0]);
    notes.push_back(std::move(note));
  }
  ir::for_each_node(*core.program().module().graph, [&](const ir::Node& node) {
    for (const auto& region : node.regions) {
      if (region->failure.empty()) continue;
      notes.push_back(
          {"a branch does not fit these shapes, and fails if it is taken: " + region->failure, "", node.origin});
    }
  });
  return notes;
}

}  // namespace

std::vector<PlannedStep> steps_in(const runtime::Program& program) {
  std::vector<PlannedStep> steps;
  collect_steps(program, program.compiled().plan.main, steps);
  return steps;
}

void fix_shapes(Document& document, const detail::Settings& settings) {
  const detail::Signature checked(*document.model(), settings.shapes);
  for (const auto& [name, hint] : settings.shapes) {
    std::vector<Port::Axis> axes;
    for (const int64_t size : hint.opt) axes.push_back({size});
    if (hint.fixed) set_input_shape(document, name, axes);
  }
}

std::shared_ptr<const detail::Core> build_checked(const Document& document, const detail::Settings& settings,
                                                  Findings& findings) {
  try {
    auto core = detail::Core::build(document.model(), settings);
    findings.notes = notes_on(*core);
    return core;
  } catch (const onnx::ModelError& error) {
    findings.faults = with_remedies(error.faults());
  } catch (const ShapeError& error) {
    findings.faults = with_remedies({{error.what()}});
  }
  return nullptr;
}

Findings check(const ModelSource& source, const detail::Settings& settings, const std::string& target) {
  settings.check();
  const std::optional<tensorrt::Release> release = tensorrt::release_for(target);
  Findings findings{source.label()};
  try {
    Document document(source.read());
    fix_shapes(document, settings);
    if (!release) {
      build_checked(document, settings, findings);
      return findings;
    }
    const Facts facts(document);
    findings.faults = with_remedies(facts.faults());
    std::ranges::copy(tensorrt::find_faults(document, facts, *release), std::back_inserter(findings.faults));
  } catch (const onnx::ModelError& error) {
    findings.faults = with_remedies(error.faults());
  }
  return findings;
}

}  // namespace ranvier::tools
