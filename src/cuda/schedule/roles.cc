#include "cuda/schedule/roles.h"

#include <algorithm>
#include <numeric>

namespace ranvier::cuda {
namespace {

using plan::Step;

// Each is an argument of a control kernel, or a line in it.
constexpr size_t kMostSizesAtOnce = 32;

void append(Dims& to, const Dims& more) { to.insert(to.end(), more.begin(), more.end()); }

Dims symbols_in(const Dims& dims) {
  Dims symbols;
  for (const Dim dim : dims) {
    for_each_symbol(dim, [&](Dim symbol) {
      if (std::ranges::count(symbols, symbol) == 0) symbols.push_back(symbol);
    });
  }
  return symbols;
}

Role role_of(const plan::Plan& plan, const Step& step) {
  Dims read = bound_dims(plan, step);
  Dims set;
  for (const auto* places : {&step.inputs, &step.outputs}) {
    for (const plan::Place& place : *places) read.push_back(place.view.offset);
  }
  append(read, {step.condition, step.limit, step.check.condition});
  append(read, step.check.values);
  append(step.kind == Step::Kind::ReadSizes ? set : read, step.dims);
  for (const auto& [symbol, value] : step.assignment.symbols) {
    set.push_back(symbol);
    read.push_back(value);
  }
  append(set, {step.turn, step.turns, step.reservation.capacity});
  if (step.task.node) append(set, step.task.node->symbols);
  return {.reads = symbols_in(read), .sets = symbols_in(set)};
}

// Starts with all that could be on the card, and takes away until what is left is consistent.
class Analysis {
 public:
  Analysis(const runtime::CompiledProgram& program, bool use_conditionals) : program_(program) {
    list(program.plan.main, -1);
    for (const Entry& entry : entries_) {
      const Step::Kind kind = entry.step->kind;
      if (!use_conditionals) continue;
      if (kind == Step::Kind::ReadSizes || kind == Step::Kind::Assign) {
        roles_.on_card.insert(entry.role->sets.begin(), entry.role->sets.end());
      }
      if (kind == Step::Kind::Loop) roles_.on_card.insert(entry.step->turn);
    }
    for (const Entry& entry : entries_) give_to_host(bound_dims(program.plan, *entry.step));
    for (const plan::Place& result : program.plan.results) {
      give_to_host(result.view.shape);
      give_to_host({result.view.offset});
    }
    size_t before = 0;
    do {
      before = roles_.on_card.size();
      // From the last, so that a loop or branch comes after the steps inside it.
      for (size_t i = entries_.size(); i-- > 0;) settle(i);
      for (size_t i = 0; i < entries_.size(); ++i) settle_check(i);
      keep_within_graphs();
    } while (roles_.on_card.size() != before);
  }

  Roles take() { return std::move(roles_); }

 private:
  // Steps are numbered so that those inside one follow it.
  struct Entry {
    const Step* step;
    Role* role;
    int parent;
    size_t end = 0;           // the number after the last step inside
    bool needs_host = false;  // it waits, or sets a symbol on the host, or a step inside does
  };

  void list(const plan::Routine& routine, int parent) {
    for (const Step& step : routine.steps) {
      const size_t index = entries_.size();
      entries_.push_back({&step, &(roles_.of_step[&step] = role_of(program_.plan, step)), parent});
      for (const plan::Routine& inner : step.routines) list(inner, static_cast<int>(index));
      entries_[index].end = entries_.size();
    }
  }

  void give_to_host(const Dims& dims) {
    for (const Dim symbol : symbols_in(dims)) roles_.on_card.erase(symbol);
  }
  bool any_on_card(const Dims& symbols) const {
    return std::ranges::any_of(symbols, [&](Dim symbol) { return roles_.on_card.contains(symbol); });
  }
  bool all_on_card(const Dims& symbols) const {
    return std::ranges::all_of(symbols, [&](Dim symbol) { return roles_.on_card.contains(symbol); });
  }

  void settle(size_t index) {
    Entry& entry = entries_[index];
    const Step& step = *entry.step;
    Role& role = *entry.role;
    switch (step.kind) {
      case Step::Kind::Compute:
        role.waits = !program_.steps.at(&step).kernel || !role.sets.empty();
        if (!role.waits) return;
        break;
      case Step::Kind::Check: return;
      case Step::Kind::WriteSizes:
        role.on_card = any_on_card(role.reads) && step.dims.size() <= kMostSizesAtOnce &&
                       !size_type_of(step.outputs[0].view.dtype).empty();
        break;
      case Step::Kind::ReadSizes:
        role.on_card = !role.sets.empty() && all_on_card(role.sets) && step.dims.size() <= kMostSizesAtOnce;
        role.waits = !role.on_card;
        break;
      case Step::Kind::Assign:
        role.waits = !step.assignment.boxes.empty();
        role.on_card = !role.waits && !role.sets.empty() && all_on_card(role.sets);
        break;
      case Step::Kind::Reserve: break;
      case Step::Kind::Loop: role.on_card = !entry.needs_host && roles_.on_card.contains(step.turn); break;
      case Step::Kind::Branch: role.on_card = !entry.needs_host && any_on_card(role.reads); break;
      default: role.waits = true;
    }
    if (role.on_card) return;
    give_to_host(role.reads);
    give_to_host(role.sets);
    entry.needs_host |= role.waits || !role.sets.empty();
    if (entry.parent < 0) return;
    entries_[entry.parent].needs_host |= entry.needs_host;
    entries_[entry.parent].role->waits |= role.waits;
  }

  // The steps after a failed check must not run, so the card can make only those that it can make before a region.
  void settle_check(size_t index) {
    const Entry& entry = entries_[index];
    if (entry.step->kind != Step::Kind::Check) return;
    Role& role = *entry.role;
    role.on_card = any_on_card(role.reads) && entry.parent >= 0 && entries_[entry.parent].role->on_card &&
                   entry.step->check.values.size() <= kMostCheckValues;
    for (size_t i = entry.parent + 1; role.on_card && i < entries_[entry.parent].end; ++i) {
      role.on_card = std::ranges::find_first_of(role.reads, entries_[i].role->sets) == role.reads.end();
    }
    if (!role.on_card) give_to_host(role.reads);
  }

  // A symbol on the card lives within one graph, and no symbol of the host's changes while it does.
  void keep_within_graphs() {
    std::vector<int> borders(entries_.size() + 1);  // at first, whether there is one just before each step
    std::unordered_map<Dim, std::pair<size_t, size_t>, DimHash> lives;
    for (size_t i = 0; i < entries_.size(); ++i) {
      const Entry& entry = entries_[i];
      if (entry.needs_host) borders[i] = borders[i + 1] = borders[entry.end] = 1;
      for (const Dims* symbols : {&entry.role->reads, &entry.role->sets}) {
        for (const Dim symbol : *symbols) lives.try_emplace(symbol, i, i).first->second.second = i;
      }
    }
    std::partial_sum(borders.begin(), borders.end(), borders.begin());
    for (const auto& [symbol, life] : lives) {
      if (borders[life.first] != borders[life.second]) roles_.on_card.erase(symbol);
    }
  }

  const runtime::CompiledProgram& program_;
  std::vector<Entry> entries_;
  Roles roles_;
};

}  // namespace

bool Roles::moves(Dim dim) const {
  bool found = false;
  for_each_symbol(dim, [&](Dim symbol) { found |= on_card.contains(symbol); });
  return found;
}

Roles assign_roles(const runtime::CompiledProgram& program, bool use_conditionals) {
  return Analysis(program, use_conditionals).take();
}

Dims bound_dims(const plan::Plan& plan, const Step& step) {
  Dims dims;
  for (const auto* places : {&step.inputs, &step.outputs}) {
    for (const plan::Place& place : *places) {
      append(dims, place.view.shape);
      append(dims, place.view.strides);
      if (places == &step.outputs && place.is_view() && !plan.buffers[place.view.buffer].reserved) {
        append(dims, plan.buffers[place.view.buffer].shape);
      }
    }
  }
  if (step.task.node) append(dims, step.task.node->op.dims());
  const plan::Reservation& room = step.reservation;
  append(dims, {room.outer, room.inner, room.kept, room.needed});
  if (room.kept != 0) dims.push_back(room.capacity);
  return dims;
}

std::string_view size_type_of(DType dtype) {
  switch (dtype) {
    case DType::Bool: return "bool";
    case DType::Int32: return "int";
    case DType::Int64: return "long long";
    case DType::Float32: return "float";
    case DType::Float64: return "double";
    default: return {};
  }
}

}  // namespace ranvier::cuda
