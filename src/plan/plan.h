// A module as steps over buffers. Sizes are still symbolic, so one plan serves every shape.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "plan/target.h"
#include "plan/task.h"
#include "plan/view.h"

namespace ranvier::plan {

// A piece of memory. Buffers that are never alive together may share one.
struct Block {
  enum class Kind : uint8_t {
    Input,     // the caller's
    Constant,  // holds `constant`
    Arena,     // a part of the one allocation that is laid out when a run's input shapes are known
    Growing,   // an allocation of its own, which only grows
    Output,    // holds `result`, of which others may be parts, wherever the executor puts it
  };

  Kind kind = Kind::Growing;
  const ir::Value* constant = nullptr;  // null where no step reads it
  std::vector<int> buffers;             // of an Arena block, one for each size that it must hold
  int result = -1;
};

// One dense tensor's worth of memory.
struct Buffer {
  DType dtype = DType::Undefined;
  Shape shape;
  int block = -1;
  bool reserved = false;     // a Reserve step makes room for it, and not the steps that write it
  bool spans_turns = false;  // the loop around its first use fills it turn by turn
};

// Where a value is: in a view, or, for a list or a boxed value, in a numbered box on the host.
struct Place {
  View view;
  int box = -1;

  bool is_box() const { return box >= 0; }
  bool is_view() const { return view.buffer >= 0; }  // neither holds for an input in Layout::Packed
};

// Assignments that all read before any writes. They carry state from turn to turn, and out of regions.
struct Assignment {
  std::vector<std::pair<Dim, Dim>> symbols;  // (symbol, value)
  std::vector<std::pair<int, int>> boxes;    // (to, from)
  std::vector<std::pair<int, int>> swaps;    // (the block that is read next, the block just written)

  bool empty() const { return symbols.empty() && boxes.empty() && swaps.empty(); }
};

// Room in a buffer that is laid out as [outer, capacity, inner] and grows along the middle axis.
struct Reservation {
  int buffer = -1;
  Dim outer;
  Dim inner;
  Dim capacity;  // a symbol that the step sets
  Dim kept;      // how much of the middle axis holds data
  Dim needed;
};

struct Step;

struct Routine {
  std::vector<Step> steps;
  std::string failure;  // as ir::Graph's
};

struct Step {
  enum class Kind : uint8_t {
    Compute,      // `task`
    Deferred,     // `task.node`
    Check,        // `check`
    WriteSizes,   // outputs[0] = `dims`
    ReadSizes,    // `dims`, which are symbols, = inputs[0]
    Box,          // outputs[0] = a copy of inputs[0]
    Assign,       // `assignment`
    Reserve,      // `reservation`
    LayOutArena,  // sizes and places the Arena blocks
    Loop,         // routines[0], while `condition` holds and `turn` is below `limit`; then `turns` is set
    Branch,       // routines[0] where `condition` holds, else routines[1]
  };

  Kind kind = Kind::Compute;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  std::vector<const ir::Origin*> origins;

  Task task;
  ir::Check check;
  Dims dims;
  Assignment assignment;
  Reservation reservation;
  std::vector<Routine> routines;
  Dim condition;
  Dim turn;
  Dim limit;
  Dim turns;
  bool in_loop = false;
};

struct Plan {
  std::vector<Block> blocks;
  std::vector<Buffer> buffers;
  int box_count = 0;
  std::vector<Place> parameters;
  Routine main;
  std::vector<Place> results;  // dense, and never in the caller's memory
};

// The plan points into `module`, and adds symbols to it.
Plan make_plan(const ir::Module& module, const Target& target);

}  // namespace ranvier::plan
