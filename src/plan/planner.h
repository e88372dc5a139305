// The inside of make_plan: planner.cc places values and plans plain nodes, regions.cc plans loops and branches.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/uses.h"
#include "plan/fusion.h"
#include "plan/plan.h"

namespace ranvier::plan {

class Planner {
 public:
  Planner(const ir::Module& module, const Target& target);
  Plan take() { return std::move(plan_); }

 private:
  // A value that has been planned, and the routine that made it.
  struct Planned {
    Place place;
    Routine* routine = nullptr;
    std::optional<View> dense_copy;
  };

  // ---- planner.cc
  void plan_graph(const ir::Graph& graph);
  void plan_group(Group& group);
  void plan_view(const ir::Node& node);
  void plan_concat(const ir::Node& node);
  void plan_compute(Group& group);
  View result_view(const ir::Value* value);
  void set_apart(int index);

  Planned& planned(const ir::Value* value);
  void define(const ir::Value* value, Place place) { planned_[value] = {std::move(place), routine_, std::nullopt}; }
  Place place_of(const ir::Value* value, Layout layout);
  View view_of(const ir::Value* value, Layout layout = Layout::Strided) { return place_of(value, layout).view; }

  // Where to compute a value so that whoever needs it next has nothing to copy.
  View home_of(const ir::Value* value, Layout layout);
  std::optional<View> wished_by(const ir::Node& user, const ir::Value* value);
  View concat_home(const ir::Node& concat);
  Dim start_in(const ir::Node& concat, const ir::Value* part);
  bool is_known(const Shape& shape) const;

  int new_block(Block::Kind kind);
  View new_buffer(DType dtype, const Shape& shape, int block = -1);
  View constant_view(const ir::Value* value);
  Step& add_step(Step::Kind kind, Routine* routine = nullptr);
  void copy(const View& from, const View& to, Routine* routine = nullptr);

  // ---- regions.cc
  struct LoopSteps;
  void plan_loop(const ir::Node& node);
  void plan_carried(const ir::Node& node, size_t index, LoopSteps& loop);
  void plan_cache(const ir::Node& node, size_t index, int64_t axis, LoopSteps& loop);
  void plan_stacked(const ir::Node& node, size_t index, LoopSteps& loop);
  void plan_branch(const ir::Node& node);
  void offer_home(const ir::Graph& region, const ir::Value* result, const View& home);
  Reservation new_reservation(DType dtype, const Shape& shape, int64_t axis);
  Dim condition_of(const ir::Value* value);
  int box_of(const ir::Value* value);
  void assign(Assignment assignment);

  const ir::Module& module_;
  const Target& target_;
  const ir::Uses uses_;
  Plan plan_;
  Routine* routine_ = &plan_.main;
  int loop_depth_ = 0;
  int concat_depth_ = 0;
  std::vector<const ir::Origin*> origins_;  // of the group being planned
  std::unordered_map<const ir::Value*, Planned> planned_;
  std::unordered_map<const ir::Value*, View> homes_;  // that have been settled ahead of the value
  std::unordered_map<const ir::Node*, std::unordered_map<const ir::Value*, Dim>> concat_starts_;
  std::unordered_map<const ir::Node*, Reservation> appends_;  // of each Concat that grows a cache in place
  std::unordered_set<Dim, DimHash> known_symbols_;
};

bool depends_only_on(const Shape& shape, const Dims& symbols);

// Gives each buffer that has no block one that it shares with others.
void share_blocks(Plan& plan, const Dims& input_symbols);

}  // namespace ranvier::plan
