#include "cuda/schedule/roles.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cuda/steps/steps.h"

namespace ranvier::cuda {
namespace {

using plan::Step;

// Each is an argument of a control kernel, or a line in it.
constexpr size_t kMostSizesAtOnce = 32;

// As a cache's length does. A batch, which a turn could broadcast, does not, nor a prompt that one token follows.
bool keeps_changing(const Step& loop, Dim symbol) {
  for (const auto& [carried, value] : carried_symbols(loop)) {
    if (carried == symbol) return depends_on(value, loop.turn) || !depends_on(value - symbol, symbol);
  }
  return true;
}

// Starts with all that could be on the card, and takes away until what is left is consistent.
class Analysis {
 public:
  Analysis(const runtime::CompiledProgram& program, bool use_conditionals) : program_(program) {
    list(program.plan.main, -1);
    if (use_conditionals) offer_to_card();
    for (size_t i = 0; i < entries_.size(); ++i) settle_shapes(i);
    for (const plan::Place& result : program.plan.results) {
      give_to_host(result.view.shape, entries_.size());
      give_to_host({result.view.offset}, entries_.size());
    }
    size_t before = 0;
    do {
      before = roles_.on_card.size() + borrowers_.size();
      // From the last, so that a loop or branch comes after the steps inside it.
      for (size_t i = entries_.size(); i-- > 0;) settle(i);
      for (size_t i = 0; i < entries_.size(); ++i) settle_check(i);
      keep_within_graphs();
    } while (roles_.on_card.size() + borrowers_.size() != before);

    for (const auto& [symbol, loop] : borrowers_) roles_.lent.insert(symbol);
    for (size_t i = 0; i < entries_.size(); ++i) {
      const auto changes = [&](Dim symbol) {
        return is_lent(symbol, i) && std::ranges::count(entries_[borrowers_.at(symbol)].role->steady, symbol) == 0;
      };
      entries_[i].role->varies =
          entries_[i].step->kind == Step::Kind::Compute && std::ranges::any_of(entries_[i].bound, changes);
    }
  }

  Roles take() { return std::move(roles_); }

 private:
  // Steps are numbered so that those inside one follow it.
  struct Entry {
    const Step* step;
    Role* role;
    Dims bound;  // the symbols of its bound_dims
    int parent;
    size_t end = 0;           // the number after the last step inside
    bool needs_host = false;  // it waits, or sets a symbol on the host, or a step inside does

    bool grows() const { return !role->lent.empty(); }
  };

  void list(const plan::Routine& routine, int parent) {
    for (const Step& step : routine.steps) {
      const size_t index = entries_.size();
      Role& role = roles_.of_step[&step] = {.reads = symbols_read(program_.plan, step), .sets = symbols_set(step)};
      entries_.push_back({&step, &role, symbols_in(bound_dims(program_.plan, step)), parent});
      for (const plan::Routine& inner : step.routines) list(inner, static_cast<int>(index));
      entries_[index].end = entries_.size();
    }
  }

  std::span<const Entry> inside(size_t index) const {
    return std::span(entries_).subspan(index + 1, entries_[index].end - index - 1);
  }

  void offer_to_card() {
    for (size_t i = 0; i < entries_.size(); ++i) {
      const Step& step = *entries_[i].step;
      if (step.kind == Step::Kind::ReadSizes || step.kind == Step::Kind::Assign) {
        roles_.on_card.insert(entries_[i].role->sets.begin(), entries_[i].role->sets.end());
      }
      if (step.kind == Step::Kind::Loop) offer_loop(i);
    }
    for (const auto& [symbol, loop] : borrowers_) roles_.on_card.erase(symbol);
  }

  void offer_loop(size_t index) {
    const Step& loop = *entries_[index].step;
    Dims own{loop.turn};
    for (const auto& [symbol, value] : carried_symbols(loop)) own.push_back(symbol);
    const bool grows = std::ranges::any_of(inside(index), [&](const Entry& entry) {
      return entry.step->kind == Step::Kind::Reserve || share_a_symbol(entry.bound, own);
    });
    roles_.on_card.insert(loop.turn);
    if (!grows) return;
    for (const Dim symbol : own) borrowers_[symbol] = index;
    entries_[index].role->lent = std::move(own);
  }

  void stop_growing(size_t loop) {
    for (const Dim symbol : std::exchange(entries_[loop].role->lent, {})) borrowers_.erase(symbol);
  }

  // Outside its loop, a symbol that is lent is the host's.
  bool is_lent(Dim symbol, size_t at) const {
    const auto found = borrowers_.find(symbol);
    return found != borrowers_.end() && found->second < at && at < entries_[found->second].end;
  }
  bool reads_returned(size_t at) const {
    return std::ranges::any_of(entries_[at].role->reads,
                               [&](Dim symbol) { return borrowers_.contains(symbol) && !is_lent(symbol, at); });
  }
  bool is_on_card(Dim symbol, size_t at) const { return roles_.on_card.contains(symbol) || is_lent(symbol, at); }
  bool any_on_card(const Dims& symbols, size_t at) const {
    return std::ranges::any_of(symbols, [&](Dim symbol) { return is_on_card(symbol, at); });
  }
  bool all_on_card(const Dims& symbols, size_t at) const {
    return std::ranges::all_of(symbols, [&](Dim symbol) { return is_on_card(symbol, at); });
  }

  // For what the host works out ahead, which it can for a symbol that it lends.
  void let_host_foresee(const Dims& dims) {
    for (const Dim symbol : symbols_in(dims)) roles_.on_card.erase(symbol);
  }
  void give_to_host(const Dims& dims, size_t at) {
    let_host_foresee(dims);
    for (const Dim symbol : symbols_in(dims)) {
      if (is_lent(symbol, at)) stop_growing(borrowers_.at(symbol));
    }
  }

  void settle_shapes(size_t index) {
    const Step& step = *entries_[index].step;
    let_host_foresee(entries_[index].bound);
    if (step.kind == Step::Kind::Reserve || (step.kind == Step::Kind::Compute && may_vary(step.task))) return;
    for (const Dim symbol : entries_[index].bound) {
      if (!is_lent(symbol, index)) continue;
      const size_t loop = borrowers_.at(symbol);
      if (keeps_changing(*entries_[loop].step, symbol)) {
        stop_growing(loop);
      } else if (Dims& steady = entries_[loop].role->steady; std::ranges::count(steady, symbol) == 0) {
        steady.push_back(symbol);
      }
    }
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
        role.on_card = any_on_card(role.reads, index) && step.dims.size() <= kMostSizesAtOnce &&
                       !size_type_of(step.outputs[0].view.dtype).empty();
        break;
      case Step::Kind::ReadSizes:
        role.on_card = !role.sets.empty() && all_on_card(role.sets, index) && step.dims.size() <= kMostSizesAtOnce;
        role.waits = !role.on_card;
        break;
      case Step::Kind::Assign:
        role.waits = !step.assignment.boxes.empty();
        role.on_card = !role.waits && !role.sets.empty() && all_on_card(role.sets, index) && !reads_returned(index);
        break;
      case Step::Kind::Reserve:
        if (entry.parent >= 0 && entries_[entry.parent].grows()) return;  // room is made before each stretch
        break;
      case Step::Kind::Loop:
        if (entry.needs_host) stop_growing(index);
        if (entry.grows()) return settle_growing_loop(index);
        role.on_card = !entry.needs_host && roles_.on_card.contains(step.turn);
        break;
      case Step::Kind::Branch: role.on_card = !entry.needs_host && any_on_card(role.reads, index); break;
      default: role.waits = true;
    }
    if (role.on_card) return;
    give_to_host(role.reads, index);
    give_to_host(role.sets, index);
    entry.needs_host |= role.waits || !role.sets.empty();
    tell_parent(entry, entry.needs_host);
  }

  // Where data ends the loop, the host waits after each stretch to learn how far it came.
  void settle_growing_loop(size_t index) {
    const Entry& entry = entries_[index];
    Role& role = *entry.role;
    role.on_card = true;
    for (const auto& [symbol, value] : carried_symbols(*entry.step)) {
      if (symbol != entry.step->condition) {
        let_host_foresee({value});
        continue;
      }
      const Dims read = symbols_in({value});
      const std::span<const Entry> before_the_last = inside(index).first(inside(index).size() - 1);
      role.waits |= std::ranges::any_of(before_the_last,
                                        [&](const Entry& inner) { return share_a_symbol(inner.role->sets, read); });
    }
    give_to_host(role.reads, index);
    tell_parent(entry, true);
  }

  void tell_parent(const Entry& entry, bool needs_host) {
    if (entry.parent < 0) return;
    entries_[entry.parent].needs_host |= needs_host;
    entries_[entry.parent].role->waits |= entry.role->waits;
  }

  // The steps after a failed check must not run, so the card can make only those that it can make before a region.
  void settle_check(size_t index) {
    const Entry& entry = entries_[index];
    if (entry.step->kind != Step::Kind::Check) return;
    Role& role = *entry.role;
    role.on_card = std::ranges::any_of(role.reads, [&](Dim symbol) { return roles_.on_card.contains(symbol); });
    if (!role.on_card) return;
    role.on_card = entry.parent >= 0 && entries_[entry.parent].role->on_card &&
                   entry.step->check.values.size() <= kMostCheckValues &&
                   std::ranges::none_of(inside(entry.parent), [&](const Entry& other) {
                     return share_a_symbol(role.reads, other.role->sets);
                   });
    if (!role.on_card) let_host_foresee(role.reads);
  }

  // A symbol on the card lives within one graph, and no symbol of the host's changes while it does.
  void keep_within_graphs() {
    std::vector<int> borders(entries_.size() + 1);  // at first, whether there is one just before each step
    std::unordered_map<Dim, std::pair<size_t, size_t>, DimHash> lives;
    for (size_t i = 0; i < entries_.size(); ++i) {
      const Entry& entry = entries_[i];
      if (entry.needs_host || entry.grows()) borders[i] = borders[i + 1] = borders[entry.end] = 1;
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
  std::unordered_map<Dim, size_t, DimHash> borrowers_;  // the loop to which each symbol is lent
  Roles roles_;
};

}  // namespace

bool Roles::moves(Dim dim) const {
  bool found = false;
  for_each_symbol(dim, [&](Dim symbol) { found |= on_card.contains(symbol) || lent.contains(symbol); });
  return found;
}

Roles assign_roles(const runtime::CompiledProgram& program, bool use_conditionals) {
  return Analysis(program, use_conditionals).take();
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
