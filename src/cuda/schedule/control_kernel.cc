#include "cuda/schedule/control_kernel.h"

#include <algorithm>
#include <utility>

#include "cuda/execution/queue.h"
#include "cuda/size_source.h"

namespace ranvier::cuda {
namespace {

static_assert(2 + kMostCheckValues <= kFaultWords);

// The flag is in the host's memory, which is slow to read.
constexpr int kTurnsBetweenLooks = 16;

template <class T>
size_t position_in(std::vector<T>& items, const T& item) {
  const size_t position = std::ranges::find(items, item) - items.begin();
  if (position == items.size()) items.push_back(item);
  return position;
}

std::string literal(int64_t value) { return size_expression(value, {}); }

}  // namespace

int Cells::add(Dim dim) {
  const auto [entry, is_new] = index.try_emplace(dim, static_cast<int>(dims.size()));
  if (is_new) dims.push_back(dim);
  return entry->second;
}

std::string ControlKernel::explain(std::span<const int64_t> details) const {
  const auto& [step, side] = faults.at(details[0]);
  if (side >= 0) return step->routines[side].failure;
  std::string message;
  if (step->kind == plan::Step::Kind::Check) {
    const Dims& values = step->check.values;
    message = ir::describe_failure(step->check, [&](Dim dim) {
      return std::to_string(details[1 + (std::ranges::find(values, dim) - values.begin())]);
    });
  } else {
    message = fmt::format("the size {} is out of range: it must be from {} to {}", details[1], details[2], details[3]);
  }
  const bool has_origin = !step->origins.empty() && step->origins[0] != nullptr;
  return has_origin ? fmt::format("{}: {}", ir::describe(step->origins[0]), message) : message;
}

bool ControlWriter::has_room_for(const plan::Step& step, const plan::Plan& plan) const {
  if (kernel_.given.size() + kernel_.buffers.size() > Arguments::kMostWords / 4) return false;
  if (step.outputs.empty()) return true;
  // Addresses are taken at the last step, by when its output may have outgrown a block that an earlier one reads.
  const int block = plan.buffers[step.outputs[0].view.buffer].block;
  return plan.blocks[block].kind != plan::Block::Kind::Growing ||
         std::ranges::none_of(kernel_.buffers, [&](int buffer) { return plan.buffers[buffer].block == block; });
}

std::string ControlWriter::expression(Dim dim) {
  return size_expression(
      dim,
      [&](Dim part) {
        return roles_.moves(part) ? fmt::format("s{}", position_in(named_, part))
                                  : fmt::format("p.given[{}]", position_in(kernel_.given, part));
      },
      [&](Dim part) { return !roles_.moves(part); });
}

std::string ControlWriter::elements(const plan::View& view, std::string_view type) {
  const size_t buffer = position_in(kernel_.buffers, view.buffer);
  return fmt::format("(({}*)(p.buffers[{}] + {}))", type, buffer,
                     expression(view.offset * static_cast<int64_t>(size_of(view.dtype))));
}

std::string ControlWriter::raise(ControlKernel::Fault fault, const std::vector<std::string>& values) {
  std::string text =
      fmt::format("if (p.fault[0] == 0) {{ p.fault[0] = p.source; p.fault[1] = {};", kernel_.faults.size());
  for (size_t i = 0; i < values.size(); ++i) text += fmt::format(" p.fault[{}] = {};", 2 + i, values[i]);
  kernel_.faults.push_back(fault);
  return text + " }";
}

// Offsets were proven for the symbol's range, so a value outside it is reported and then brought within.
void ControlWriter::set(const plan::Step& step, Dim symbol, const std::string& value, Range known) {
  const std::string name = expression(symbol);
  position_in(changed_, symbol);
  body_ += fmt::format("  {} = {};\n", name, value);
  if (symbol.range().contains(known)) return;
  const std::string low = literal(symbol.range().low);
  const std::string high = literal(symbol.range().high);
  body_ += fmt::format("  if ({0} < {1} || {0} > {2}) {{\n    {3}\n    {0} = size_min(size_max({1}, 0), {2});\n  }}\n",
                       name, low, high, raise({&step}, {name, low, high}));
}

void ControlWriter::add(const plan::Step& step) {
  if (step.kind == plan::Step::Kind::ReadSizes) {
    const plan::View& view = step.inputs[0].view;
    const bool is_condition = view.dtype == DType::Bool;
    const std::string from = elements(view, is_condition ? "const unsigned char" : "const long long");
    for (size_t i = 0; i < step.dims.size(); ++i) {
      set(step, step.dims[i], fmt::format("{}[{}]{}", from, i, is_condition ? " != 0" : ""),
          is_condition ? Range{0, 1} : Range{});
    }
  } else if (step.kind == plan::Step::Kind::WriteSizes) {
    const std::string_view type = size_type_of(step.outputs[0].view.dtype);
    const std::string to = elements(step.outputs[0].view, type);
    for (size_t i = 0; i < step.dims.size(); ++i) {
      body_ += fmt::format("  {}[{}] = ({})({});\n", to, i, type, expression(step.dims[i]));
    }
  } else {
    const auto& pairs = step.assignment.symbols;
    body_ += "  {\n";
    for (size_t i = 0; i < pairs.size(); ++i) {
      body_ += fmt::format("  const long long next{} = {};\n", i, expression(pairs[i].second));
    }
    for (size_t i = 0; i < pairs.size(); ++i)
      set(step, pairs[i].first, fmt::format("next{}", i), pairs[i].second.range());
    body_ += "  }\n";
  }
}

// After any fault, no region is entered.
void ControlWriter::decide(int condition, const std::string& wanted, const plan::Routine& region) {
  body_ += fmt::format("  {{\n  const bool wanted = {};\n", wanted);
  for (const plan::Step& step : region.steps) {
    if (step.kind != plan::Step::Kind::Check || !roles_.of_step.at(&step).on_card) continue;
    std::vector<std::string> values;
    for (const Dim value : step.check.values) values.push_back(expression(value));
    const std::string holds = expression(step.check.condition);
    body_ += fmt::format("  if (wanted && {} == 0) {{ {} }}\n", holds, raise({&step}, values));
  }
  body_ += fmt::format("  cudaGraphSetConditional(p.conditions[{}], wanted && p.fault[0] == 0);\n  }}\n", condition);
  sets_conditions_ = true;
}

void ControlWriter::decide_turn(const plan::Step& loop, Dim end) {
  const std::string turn = expression(loop.turn);
  const std::string limit = expression(end);
  decide(0, fmt::format("{} < {} && {} != 0", turn, limit, expression(loop.condition)), loop.routines[0]);
}

void ControlWriter::enter_loop(const plan::Step& loop) {
  set(loop, loop.turn, "0", loop.turn.range());
  decide_turn(loop, loop.limit);
}

void ControlWriter::enter_stretch(const plan::Step& loop, Dim end) {
  for (const Dim symbol : roles_.of_step.at(&loop).lent) {
    set(loop, symbol, fmt::format("p.given[{}]", position_in(kernel_.given, symbol)), symbol.range());
  }
  decide_turn(loop, end);
}

void ControlWriter::end_turn(const plan::Step& loop, Dim end) {
  const std::string turn = expression(loop.turn);
  set(loop, loop.turn, turn + " + 1", loop.turn.range());
  body_ += fmt::format("  if ({} % {} == 0 && *p.stop != 0 && p.fault[0] == 0) p.fault[0] = {};\n", turn,
                       kTurnsBetweenLooks, kStoppedFault);
  decide_turn(loop, end);
}

void ControlWriter::enter_branch(const plan::Step& branch) {
  for (int side = 0; side < 2; ++side) {
    const plan::Routine& routine = branch.routines[side];
    const std::string wanted = fmt::format("{} {} 0", expression(branch.condition), side == 0 ? "!=" : "==");
    if (has_node(routine)) decide(side, wanted, routine);
    if (!routine.failure.empty()) body_ += fmt::format("  if ({}) {{ {} }}\n", wanted, raise({&branch, side}, {}));
  }
}

ControlKernel ControlWriter::finish(const Workshop& workshop) {
  for (size_t cell = 0; cell < cells_.dims.size(); ++cell) {
    const Dim dim = cells_.dims[cell];
    if (std::ranges::any_of(changed_, [&](Dim symbol) { return depends_on(dim, symbol); })) {
      body_ += fmt::format("  p.table[{}] = {};\n", cell, expression(dim));
    }
  }
  std::string source(kSizeFunctions);
  if (sets_conditions_)
    source += "extern \"C\" __device__ void cudaGraphSetConditional(unsigned long long, unsigned int);\n";
  source += "struct Parameters {\n  long long* table;\n  long long* fault;\n  long long source;\n";
  source += "  const volatile long long* stop;\n  unsigned long long conditions[2];\n";
  if (!kernel_.given.empty()) source += fmt::format("  long long given[{}];\n", kernel_.given.size());
  if (!kernel_.buffers.empty()) source += fmt::format("  char* buffers[{}];\n", kernel_.buffers.size());
  source += "};\nextern \"C\" __global__ void control(Parameters p) {\n";
  for (size_t i = 0; i < named_.size(); ++i) {
    source += fmt::format("  long long s{} = p.table[{}];\n", i, cells_.index.at(named_[i]));
  }
  kernel_.function = &workshop.function(source + body_ + "}\n", "control");
  body_.clear();
  named_.clear();
  changed_.clear();
  sets_conditions_ = false;
  return std::exchange(kernel_, {});
}

}  // namespace ranvier::cuda
