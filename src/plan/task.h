// What a device is asked to compile.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace ranvier::plan {

// Element-wise work that follows a product or convolution: activation(result + bias + addend).
struct Epilogue {
  const ir::Value* bias = nullptr;  // constant, with one element for each of the last axis, or one for all
  bool has_addend = false;          // the step's last input: of the result's shape, in Layout::Rows
  std::optional<ir::Fn> activation;
  double low = 0;  // the bounds of Fn::Clip
  double high = 0;
};

// A node with its epilogue, whose result is the step's first input and is never stored whole. The step gets that node's
// own first input instead, in the layout that it asks for. The node's other inputs are constant, and it has no addend.
struct Prologue {
  const ir::Node* node = nullptr;  // null where there is none
  Epilogue epilogue;
};

// A group of scalar functions over one shape. Registers are numbered: the step's inputs, which broadcast to that
// shape, then the constants, then the result of each instruction. All operands are in Layout::Strided.
struct Formula {
  // Keeps the working set in the first-level cache, and a generated kernel's arguments few.
  static constexpr size_t kMostInstructions = 32;
  static constexpr size_t kMostRegisters = 4 * kMostInstructions;

  struct Instruction {
    ir::Map map;
    std::vector<int> operands;
  };

  std::vector<DType> registers;
  int input_count = 0;
  std::vector<Tensor> constants;  // one element each
  std::vector<Instruction> instructions;
  std::vector<int> outputs;  // the register that goes to each of the step's outputs
};

struct Task {
  enum class Kind : uint8_t {
    Node,     // one node, with its inputs and outputs, and perhaps an epilogue
    Formula,  // `formula`
    Copy,     // from one strided view to another of the same shape
  };

  Kind kind = Kind::Node;
  const ir::Node* node = nullptr;
  Epilogue epilogue;
  Formula formula;
  Prologue prologue;
};

}  // namespace ranvier::plan
