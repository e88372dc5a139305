// Who does what when a plan is recorded as a graph: the host while it records, or the card each time the graph runs.
//
// The card may be alone in knowing a symbol that only moves offsets, fills small tensors or steers loops and branches.
// The host must know any that a shape or a stride depends on, and has to wait for the card to learn one from data.
//
// A growing loop has sizes that change from turn to turn in a way that the host can foresee. The host lends their
// symbols to the card for a stretch of turns, for each of which it has worked out the arguments of the kernels.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "cuda/schedule/symbols.h"
#include "runtime/compiled.h"

namespace ranvier::cuda {

using Symbols = std::unordered_set<Dim, DimHash>;

// The most values of a failed check that fit a fault record.
inline constexpr size_t kMostCheckValues = 14;

struct Role {
  // The host waits for the card or works on data, here or in a step inside, so the step is never recorded.
  bool waits = false;
  // A loop or branch that is a conditional node, or bookkeeping that a control kernel does. A check is then made
  // before its region is entered.
  bool on_card = false;
  // A step in a growing loop whose shapes or strides depend on a symbol that is lent, and not steady.
  bool varies = false;
  // Of a growing loop, and empty for any other step: the turn, and all that a turn leaves to the next.
  Dims lent;
  // Those among them that a library's call depends on. They need not change, and a stretch ends where one does.
  Dims steady;
  // The symbols that the step itself reads and sets, without the steps inside it.
  Dims reads;
  Dims sets;
};

struct Roles {
  std::unordered_map<const plan::Step*, Role> of_step;
  Symbols on_card;
  Symbols lent;

  // Whether it may change while a graph runs.
  bool moves(Dim dim) const;
};

// Without `use_conditionals`, the host knows every symbol.
Roles assign_roles(const runtime::CompiledProgram& program, bool use_conditionals);

// The CUDA type in which a control kernel can write sizes of this element type; empty where it cannot.
std::string_view size_type_of(DType dtype);

}  // namespace ranvier::cuda
