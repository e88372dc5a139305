#include "cpu/formula.h"

#include <array>

#include "cpu/kernels/rows.h"
#include "cpu/loop_nest.h"

namespace ranvier::cpu {
namespace {

// 2 KiB of float32: a dozen live tiles fit any first-level cache, and a call is paid for by 32 wide vectors.
constexpr int64_t kTile = 512;

struct Instruction {
  reference::RowFunction function;
  int result;
  std::array<int, 3> operands;
};

// For each element. An eighth for plain arithmetic is nearer the truth, but such work is bound by memory.
double vector_cycles(ir::Fn fn) {
  using enum ir::Fn;
  constexpr std::array kSeries = {Exp, Log, Erf, Tanh, Sigmoid, Softplus, Silu, Gelu, GeluTanh};
  return std::ranges::count(kSeries, fn) > 0 ? 1 : 0.25;
}

// What the clones of a kernel share.
struct Code {
  explicit Code(const plan::Formula& formula) : outputs(formula.outputs), slots(formula.registers.size(), -1) {
    first_constant = formula.input_count;
    for (const DType dtype : formula.registers) sizes.push_back(static_cast<int64_t>(size_of(dtype)));
    for (const Tensor& value : formula.constants) {
      const Tensor& tile = constants.emplace_back(Tensor::allocate(value.dtype, {kTile}));
      const int64_t size = value.bytes();
      copy_patch({value.data, 0, 0}, {tile.data, 0, size}, 1, kTile, size);
    }
    int result = first_constant + static_cast<int>(constants.size());
    for (const plan::Formula::Instruction& source : formula.instructions) {
      const std::vector<int>& operands = source.operands;
      const DType dtype = formula.registers[operands.back()];
      Instruction& instruction =
          instructions.emplace_back(Instruction{reference::row_function(source.map, dtype), result++, {}});
      for (size_t i = 0; i < 3; ++i) instruction.operands[i] = operands[std::min(i, operands.size() - 1)];
      const reference::RowFunction::Pointer fast = fast_row(source.map, dtype);
      if (fast) instruction.function.pointer = fast;
      cycles_per_element += fast ? vector_cycles(source.map.fn) : 2;
    }
    assign_slots();
  }

  // Inputs and outputs have a tile each, for when they are not contiguous. Other registers share tiles.
  void assign_slots() {
    for (int i = 0; i < first_constant; ++i) slots[i] = slot_count++;
    for (const int output : outputs) slots[output] = slot_count++;
    const int own_slots = slot_count;
    std::vector<size_t> last_use(slots.size(), 0);
    for (size_t i = 0; i < instructions.size(); ++i) {
      for (const int operand : instructions[i].operands) last_use[operand] = i;
    }
    std::vector<int> free;
    for (size_t i = 0; i < instructions.size(); ++i) {
      int& slot = slots[instructions[i].result];
      if (slot < 0 && free.empty()) slot = slot_count++;
      if (slot < 0) {
        slot = free.back();
        free.pop_back();
      }
      for (const int operand : instructions[i].operands) {
        const bool dies = last_use[operand] == i && slots[operand] >= own_slots;
        if (dies && std::ranges::count(free, slots[operand]) == 0) free.push_back(slots[operand]);
      }
    }
  }

  std::vector<int> outputs;
  std::vector<int> slots;  // by register, as is the next
  Ints sizes;
  int slot_count = 0;
  int first_constant = 0;
  std::vector<Tensor> constants;  // a tile of each
  std::vector<Instruction> instructions;
  double cycles_per_element = 0;
};

class FormulaKernel final : public runtime::CopyableKernel<FormulaKernel> {
 public:
  FormulaKernel(const plan::Formula& formula, ThreadPool& pool)
      : pool_(pool), code_(std::make_shared<const Code>(formula)), nest_(formula.input_count + formula.outputs.size()) {
    for (int i = 0; i < formula.input_count; ++i) ports_.push_back({i});
    for (const int output : formula.outputs) ports_.push_back({output});
  }

  std::string_view name() const override { return "formula"; }

  void bind(runtime::Launch& launch) override {
    nest_.bind(launch.inputs, launch.outputs);
    across_ = divide_up(nest_.columns(), kTile);
    columns_ = across_ == 1 ? nest_.columns() : round_up(divide_up(nest_.columns(), across_), 16);
    rows_ = across_ == 1 && columns_ <= kTile / 4 ? std::min(nest_.rows(), kTile / columns_) : 1;
    down_ = divide_up(nest_.rows(), rows_);
    tiles_ = nest_.planes() * down_ * across_;
    for (size_t i = 0; i < ports_.size(); ++i) {
      Port& port = ports_[i];
      port.size = code_->sizes[port.reg];
      port.row_stride = nest_.row_stride(i);
      port.column_stride = nest_.column_stride(i);
      port.contiguous =
          (columns_ == 1 || port.column_stride == port.size) && (rows_ == 1 || port.row_stride == columns_ * port.size);
    }
    slot_bytes_ = round_up(rows_ * columns_ * *std::ranges::max_element(code_->sizes), HostMemory::kAlignment);
    launch.reserve_scratch(slot_bytes_ * code_->slot_count * (tiles_ > 1 ? pool_.size() : 1));
  }

  void run(runtime::Launch& launch) override {
    if (tiles_ == 1) return run_tiles(launch, 0, 1, 0);
    const auto cycles = static_cast<int64_t>(static_cast<double>(rows_ * columns_) * code_->cycles_per_element);
    pool_.parallel_ranges(tiles_, cycles + 20 * std::ssize(ports_),
                          [&](int64_t begin, int64_t end, int worker) { run_tiles(launch, begin, end, worker); });
  }

 private:
  // An input or an output.
  struct Port {
    int reg;
    bool contiguous = false;  // within a tile, so that it is read or written where it lies
    int64_t size = 0;
    int64_t row_stride = 0;
    int64_t column_stride = 0;
  };

  void run_tiles(const runtime::Launch& launch, int64_t begin, int64_t end, int worker) const {
    const Code& code = *code_;
    const size_t inputs = launch.inputs.size();
    std::byte* const scratch = launch.scratch() + worker * slot_bytes_ * code.slot_count;
    std::array<std::byte*, plan::Formula::kMostRegisters> registers;
    std::array<std::byte*, plan::Formula::kMostRegisters> planes;  // by port, as is the next
    std::array<std::byte*, plan::Formula::kMostRegisters> corners;
    for (size_t i = 0; i < code.slots.size(); ++i) registers[i] = scratch + std::max(code.slots[i], 0) * slot_bytes_;
    for (size_t i = 0; i < code.constants.size(); ++i) registers[code.first_constant + i] = code.constants[i].data;

    int64_t plane = begin == 0 ? 0 : begin / across_ / down_;
    int64_t row = begin == 0 ? 0 : begin / across_ % down_ * rows_;
    int64_t column = begin == 0 ? 0 : begin % across_ * columns_;
    int64_t gathered = 0;
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t rows = std::min(rows_, nest_.rows() - row);
      const int64_t columns = std::min(columns_, nest_.columns() - column);
      const int64_t count = rows * columns;
      for (size_t i = 0; i < ports_.size(); ++i) {
        const Port& port = ports_[i];
        if (tile == begin || (row == 0 && column == 0)) {
          planes[i] =
              (i < inputs ? launch.inputs[i] : launch.outputs[i - inputs]).data() + nest_.plane_offset(i, plane);
        }
        std::byte* const corner = planes[i] + row * port.row_stride + column * port.column_stride;
        if (port.contiguous) {
          registers[port.reg] = corner;
        } else if (i < inputs && (count > gathered || corner != corners[i])) {  // a broadcast one is often still there
          copy_patch({corner, port.row_stride, port.column_stride},
                     {registers[port.reg], columns * port.size, port.size}, rows, columns, port.size);
        }
        corners[i] = corner;
      }
      gathered = count;
      for (const Instruction& step : code.instructions) {
        step.function(registers[step.result], registers[step.operands[0]], registers[step.operands[1]],
                      registers[step.operands[2]], count);
      }
      for (size_t i = inputs; i < ports_.size(); ++i) {
        const Port& port = ports_[i];
        if (port.contiguous) continue;
        copy_patch({registers[port.reg], columns * port.size, port.size},
                   {corners[i], port.row_stride, port.column_stride}, rows, columns, port.size);
      }

      column += columns_;
      if (column < nest_.columns()) continue;
      column = 0;
      row += rows_;
      if (row < nest_.rows()) continue;
      row = 0;
      ++plane;
    }
  }

  ThreadPool& pool_;
  std::shared_ptr<const Code> code_;
  LoopNest nest_;
  std::vector<Port> ports_;
  int64_t rows_ = 0;  // of a tile, as is the next
  int64_t columns_ = 0;
  int64_t across_ = 0;  // tiles in a plane, as is the next
  int64_t down_ = 0;
  int64_t tiles_ = 0;
  int64_t slot_bytes_ = 0;
};

}  // namespace

std::unique_ptr<runtime::Kernel> make_formula_kernel(const plan::Formula& formula, ThreadPool& pool) {
  return std::make_unique<FormulaKernel>(formula, pool);
}

}  // namespace ranvier::cpu
