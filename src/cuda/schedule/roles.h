// Who does what when a plan is recorded as a graph: the host while it records, or the card each time the graph runs.
//
// The card may be alone in knowing a symbol that only moves offsets, fills small tensors or steers loops and branches.
// The host must know any that a shape or a stride depends on, and has to wait for the card to learn one from data.
#pragma once

#include <unordered_map>
#include <unordered_set>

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
  // The symbols that the step itself reads and sets, without the steps inside it.
  Dims reads;
  Dims sets;
};

struct Roles {
  std::unordered_map<const plan::Step*, Role> of_step;
  Symbols on_card;

  bool moves(Dim dim) const;
};

// Without `use_conditionals`, the host knows every symbol.
Roles assign_roles(const runtime::CompiledProgram& program, bool use_conditionals);

// The Dims from which a step is bound, which are never the card's alone.
Dims bound_dims(const plan::Plan& plan, const plan::Step& step);

// The CUDA type in which a control kernel can write sizes of this element type; empty where it cannot.
std::string_view size_type_of(DType dtype);

}  // namespace ranvier::cuda
