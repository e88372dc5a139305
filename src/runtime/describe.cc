// A program's plan, and its steps' names, as text.
#include <algorithm>

#include "base/error.h"
#include "runtime/compiled.h"

namespace ranvier::runtime {
namespace {

using plan::Step;

std::string describe_place(const plan::Plan& plan, const plan::Place& place) {
  if (place.is_box()) return fmt::format("box{}", place.box);
  if (!place.is_view()) return "packed";
  const plan::View& view = place.view;
  constexpr const char* kBlockNames[] = {"input", "constant", "arena", "buffer", "output"};
  const int block = plan.buffers[view.buffer].block;
  std::string text = fmt::format("{}{}:{}{}", kBlockNames[static_cast<int>(plan.blocks[block].kind)], block,
                                 name_of(view.dtype), to_string(view.shape));
  if (!has_layout(view, plan::Layout::Dense)) text += " by " + to_string(view.strides);
  return view.offset == 0 ? text : text + " at " + to_string(view.offset);
}

template <class Items, class Print>
std::string joined(const Items& items, Print print) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + std::string(print(item));
  return text;
}

void add_functions(const plan::Epilogue& epilogue, std::vector<std::string_view>& functions) {
  if (epilogue.bias) functions.emplace_back("bias");
  if (epilogue.has_addend) functions.emplace_back("addend");
  if (epilogue.activation) functions.push_back(name_of(*epilogue.activation));
}

std::string describe_details(const Step& step) {
  switch (step.kind) {
    case Step::Kind::Check: return to_string(step.check.condition);
    case Step::Kind::WriteSizes:
    case Step::Kind::ReadSizes: return to_string(step.dims);
    case Step::Kind::Branch: return "on " + to_string(step.condition);
    case Step::Kind::Reserve:
      return fmt::format("{} >= {}", to_string(step.reservation.capacity), to_string(step.reservation.needed));
    case Step::Kind::Loop:
      return fmt::format("{} < {}{}", to_string(step.turn), to_string(step.limit),
                         step.condition == 1 ? "" : " while " + to_string(step.condition));
    case Step::Kind::Assign: {
      std::vector<std::string> parts;
      const plan::Assignment& all = step.assignment;
      for (const auto& [to, from] : all.symbols) parts.push_back(to_string(to) + " = " + to_string(from));
      for (const auto& [to, from] : all.boxes) parts.push_back(fmt::format("box{} = box{}", to, from));
      for (const auto& [a, b] : all.swaps) parts.push_back(fmt::format("buffer{} <> buffer{}", a, b));
      return joined(parts, [](const std::string& part) { return part; });
    }
    default: break;
  }
  std::vector<std::string_view> functions;
  if (const plan::Prologue& prologue = step.task.prologue; prologue.node) {
    add_functions(prologue.epilogue, functions);
    functions.push_back(name_of(step.task.node->op.kind()));
  }
  add_functions(step.task.epilogue, functions);
  for (const auto& instruction : step.task.formula.instructions) functions.push_back(name_of(instruction.map.fn));
  return functions.empty() ? "" : "{" + joined(functions, [](std::string_view name) { return name; }) + "}";
}

// A name from a model stays on its line, and cannot steer a terminal.
std::string printable(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter < ' ' || letter == 127; }, '?');
  return name;
}

void describe_routine(const Program::Compiled& program, const plan::Routine& routine, const std::string& indent,
                      std::string& text) {
  if (!routine.failure.empty()) text += indent + "fail\n";
  const auto places = [&](const std::vector<plan::Place>& list) {
    return joined(list, [&](const plan::Place& place) { return describe_place(program.plan, place); });
  };
  for (const Step& step : routine.steps) {
    text += indent + name_of(step, program.steps.at(&step));
    if (const std::string details = describe_details(step); !details.empty()) text += " " + details;
    if (!step.inputs.empty()) text += " (" + places(step.inputs) + ")";
    if (!step.outputs.empty()) text += " -> " + places(step.outputs);
    if (const std::string names = joined(node_names_of(step), printable); !names.empty()) text += "  # " + names;
    text += "\n";
    for (const plan::Routine& inner : step.routines) {
      if (&inner != step.routines.data()) text += indent + "else\n";
      describe_routine(program, inner, indent + "  ", text);
    }
  }
}

}  // namespace

std::string name_of(const Step& step, const CompiledStep& compiled) {
  if (!compiled.label.empty()) return compiled.label;
  switch (step.kind) {
    case Step::Kind::Compute: break;
    case Step::Kind::Deferred: return "deferred";
    case Step::Kind::Check: return "check";
    case Step::Kind::WriteSizes: return "write_sizes";
    case Step::Kind::ReadSizes: return "read_sizes";
    case Step::Kind::Box: return "box";
    case Step::Kind::Assign: return "assign";
    case Step::Kind::Reserve: return "reserve";
    case Step::Kind::LayOutArena: return "lay_out_arena";
    case Step::Kind::Loop: return "loop";
    case Step::Kind::Branch: return "branch";
  }
  return compiled.kernel ? std::string(compiled.kernel->name())
                         : fmt::format("reference.{}", name_of(step.task.node->op.kind()));
}

std::vector<std::string> node_names_of(const Step& step) {
  std::vector<std::string> names;
  for (const ir::Origin* origin : step.origins) {
    if (origin) names.push_back(origin->name.empty() ? origin->op_type : origin->name);
  }
  return names;
}

std::string Program::describe() const {
  std::string text;
  describe_routine(*compiled_, compiled_->plan.main, "", text);
  const auto place = [&](const plan::Place& each) { return describe_place(compiled_->plan, each); };
  return text + "return " + joined(compiled_->plan.results, place) + "\n";
}

}  // namespace ranvier::runtime
