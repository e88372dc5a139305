// Kernels of one thread that do a graph's bookkeeping: they count turns, read conditions and work out offsets.
#pragma once

#include "cuda/schedule/roles.h"
#include "cuda/workshop.h"

namespace ranvier::cuda {

// Where each symbol that only the card knows, and each byte offset that depends on one, lies in a table on the card.
struct Cells {
  Dims dims;
  std::unordered_map<Dim, int, DimHash> index;

  int add(Dim dim);
};

// Its parameter is the table, a fault sink, the stop flag, two conditions, the values of `given`, and the start of each
// of `buffers`.
struct ControlKernel {
  struct Fault {
    const plan::Step* step;  // a Check, or a step that set a symbol out of range, or a branch
    int side = -1;           // of a branch that cannot be entered
  };

  const Function* function = nullptr;
  Dims given;
  std::vector<int> buffers;
  std::vector<Fault> faults;  // the first detail of a fault is an index among these

  std::string explain(std::span<const int64_t> details) const;
};

// Whether this side of a branch on the card has a conditional node.
inline bool has_node(const plan::Routine& side) { return side.failure.empty() && !side.steps.empty(); }

// Writes a kernel statement by statement.
class ControlWriter {
 public:
  ControlWriter(const Roles& roles, const Cells& cells) : roles_(roles), cells_(cells) {}

  bool empty() const { return body_.empty(); }
  // Whether the step may join those so far.
  bool has_room_for(const plan::Step& step, const plan::Plan& plan) const;

  // A ReadSizes, WriteSizes or Assign step.
  void add(const plan::Step& step);
  // These set the conditions.
  void enter_loop(const plan::Step& loop);
  // Takes the symbols that a growing loop is lent from the host, the turn among them.
  void enter_stretch(const plan::Step& loop, Dim end);
  void end_turn(const plan::Step& loop, Dim end);
  void enter_branch(const plan::Step& branch);

  // Leaves the writer empty.
  ControlKernel finish(const Workshop& workshop);

 private:
  std::string expression(Dim dim);
  std::string elements(const plan::View& view, std::string_view type);
  void set(const plan::Step& step, Dim symbol, const std::string& value, Range known);
  std::string raise(ControlKernel::Fault fault, const std::vector<std::string>& values);
  void decide(int condition, const std::string& wanted, const plan::Routine& region);
  void decide_turn(const plan::Step& loop, Dim end);

  const Roles& roles_;
  const Cells& cells_;
  ControlKernel kernel_;
  std::string body_;
  Dims named_;  // the symbols that have a variable
  Dims changed_;
  bool sets_conditions_ = false;
};

}  // namespace ranvier::cuda
