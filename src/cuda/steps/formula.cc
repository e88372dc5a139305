// A fusion group, printed as one kernel.
#include "cuda/steps/formula.h"

#include <cstring>

#include "cuda/steps/generated.h"
#include "cuda/steps/kinds.h"
#include "cuda/steps/spaces.h"

namespace ranvier::cuda {
namespace {

using ir::Fn;
using plan::Formula;

std::string expression_of(const Formula::Instruction& instruction, DType result) {
  constexpr std::array kRoundings{"Up", "Down", "Nearest"};
  const ir::Map& map = instruction.map;
  const std::vector<int>& operands = instruction.operands;
  const std::string_view type = type_name(result);
  if (map.fn == Fn::Select) return fmt::format("r{}.wide ? r{} : r{}", operands[0], operands[1], operands[2]);
  if (map.fn == Fn::BitCast) return fmt::format("loaded(bit_cast<{}>(r{}.stored))", type, operands[0]);
  if (map.fn == Fn::Cast && (!is_float(result) || bits_of(result) != 8)) {
    return fmt::format("cast_of<{}>(r{})", type, operands[0]);
  }
  if (map.fn == Fn::Cast) {
    return fmt::format("cast_of<{}>(r{}, {{{}, Rounding::{}}})", type, operands[0], map.saturate,
                       kRoundings[static_cast<size_t>(map.rounding)]);
  }
  // A test sees a value as it would be stored, whether or not it was fused with what made the value.
  const std::string_view form = result == DType::Bool ? "{}widen(r{}.stored)" : "{}r{}.wide";
  std::string values;
  for (const int operand : operands) values += fmt::format(fmt::runtime(form), values.empty() ? "" : ", ", operand);
  return fmt::format("computed<{}>({}_of({}))", type, name_of(map.fn), values);
}

// How a formula is cut up among threads and launches.
struct FormulaLayout {
  explicit FormulaLayout(const Formula& formula) : operands(formula.input_count + std::ssize(formula.outputs)) {
    // Few tensors have more loops than this, and short arguments launch sooner.
    constexpr int64_t kUsualAxes = 4;
    constexpr int64_t kFixedWords = 5;
    axes = std::min(kUsualAxes, (int64_t{Arguments::kMostWords} - kFixedWords - 3 * operands) / (operands + 2));
    for (int i = 0; i < formula.input_count; ++i) width = std::min(width, pack_width(formula.registers[i]));
    for (const int output : formula.outputs) width = std::min(width, pack_width(formula.registers[output]));
  }

  int64_t operands;
  int64_t axes;  // besides the innermost. The host loops over any more
  int64_t width = pack_width(DType::UInt8);
};

std::string body_of(const Formula& formula, const FormulaLayout& layout) {
  std::string loads;
  std::string elements;
  for (int i = 0; i < formula.input_count; ++i) {
    loads += fmt::format("  const auto in{0} = packs.load<{1}>({0});\n", i, type_name(formula.registers[i]));
    elements += fmt::format("    const auto r{0} = loaded(in{0}.at[i]);\n", i);
  }
  elements += formula_statements(formula, "    ");
  std::string stores;
  for (size_t i = 0; i < formula.outputs.size(); ++i) {
    loads += fmt::format("  Pack<{}, {}> out{};\n", type_name(formula.registers[formula.outputs[i]]), layout.width, i);
    elements += fmt::format("    out{}.at[i] = r{}.stored;\n", i, formula.outputs[i]);
    stores += fmt::format("  packs.store({}, out{});\n", formula.input_count + i, i);
  }
  return fmt::format(R"(  if (thread_index() >= a.runs.packs) return;
  const Packs<{0}, {1}, {2}> packs(a);
{3}#pragma unroll
  for (int i = 0; i < {0}; ++i) {{
{4}  }}
{5})",
                     layout.width, layout.operands, layout.axes, loads, elements, stores);
}

void add_divisor(Arguments& arguments, int64_t size) {
  arguments.integers(std::bit_cast<std::array<int64_t, 2>>(divisor_of(size)));
}

// Fills kernels::FormulaArguments word by word, since its size depends on the formula.
void enqueue_formula(Launch& launch, const Function& function, const FormulaLayout& layout) {
  const IntSpan shape = launch.outputs[0].shape;
  const auto operand = [&](size_t i) -> const runtime::Operand& {
    return i < launch.inputs.size() ? launch.inputs[i] : launch.outputs[i - launch.inputs.size()];
  };
  const auto stride = [&](size_t i, int64_t axis) {
    const int64_t own = axis + operand(i).rank() - std::ssize(shape);
    return own < 0 ? 0 : operand(i).strides[own];
  };
  const Nest nest = merge_axes(shape, layout.operands, stride);
  const int64_t loops = std::ssize(nest.sizes);
  const int64_t launched = std::min(loops, 1 + layout.axes);
  const int64_t launches = element_count(IntSpan(nest.sizes).subspan(launched));
  const int64_t length = loops > 0 ? nest.sizes[0] : 1;
  const int64_t packs = element_count(shape) / launches / length * divide_up(length, layout.width);

  for (int64_t count = 0; count < launches; ++count) {
    Arguments arguments;
    const auto add_strides = [&](int64_t loop) {
      for (int64_t i = 0; i < layout.operands; ++i) arguments.integer(loop < launched ? stride(i, nest.axes[loop]) : 0);
    };
    arguments.integer(packs).integer(length);
    add_divisor(arguments, divide_up(length, layout.width));
    add_strides(0);
    arguments.integer(std::max<int64_t>(launched - 1, 0));
    for (int64_t loop = 1; loop <= layout.axes; ++loop) {
      add_divisor(arguments, loop < launched ? nest.sizes[loop] : 1);
      add_strides(loop);
    }
    for (int64_t i = 0; i < layout.operands; ++i) {
      Address address = launch.address(operand(i));
      for (int64_t loop = launched, rest = count; loop < loops; rest /= nest.sizes[loop++]) {
        address.base += rest % nest.sizes[loop] * stride(i, nest.axes[loop]) * int64_t(size_of(operand(i).dtype));
      }
      arguments.address(address);
    }
    launch.launch(function, threads_for(packs), arguments);
  }
}

}  // namespace

std::string formula_statements(const Formula& formula, std::string_view indent) {
  std::string text;
  size_t next = formula.input_count;
  const auto define = [&](const std::string& expression) {
    text += fmt::format("{}const auto r{} = {};\n", indent, next++, expression);
  };
  for (const Tensor& constant : formula.constants) {
    uint64_t bits = 0;
    std::memcpy(&bits, constant.data, size_of(constant.dtype));
    define(fmt::format("from_bits<{}>({:#x})", type_name(constant.dtype), bits));
  }
  for (const Formula::Instruction& instruction : formula.instructions) {
    define(expression_of(instruction, formula.registers[next]));
  }
  return text;
}

std::unique_ptr<Step> make_formula_step(const Formula& formula, const Workshop& workshop) {
  const FormulaLayout layout(formula);
  if (layout.axes < 1) return nullptr;
  const std::string arguments = fmt::format("FormulaArguments<{}, {}>", layout.operands, layout.axes);
  const Function& function = generate(workshop, {"formula.cuh", "formula", arguments, body_of(formula, layout)});
  return make_step({"formula", [&function, layout](Launch& launch) { enqueue_formula(launch, function, layout); }});
}

}  // namespace ranvier::cuda
