// Loops and branches. The runtime only repeats or picks a routine; all that crosses its border is planned here.
#include <algorithm>
#include <functional>
#include <utility>

#include "plan/planner.h"

namespace ranvier::plan {

using namespace ir;

namespace {

constexpr Range kCapacities{0, int64_t{1} << 56};

bool contains(const Dims& symbols, Dim dim) { return std::ranges::count(symbols, dim) > 0; }

// Sets each of `symbols` that is a size of `to` from the same size of `from`.
void take_sizes(Assignment& assignment, const Dims& symbols, const Shape& to, const Shape& from) {
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (contains(symbols, to[axis])) assignment.symbols.emplace_back(to[axis], from[axis]);
  }
}

// The axis along which each turn appends to a carried value, if that is all that happens to it.
std::optional<int64_t> growing_axis(const Graph& body, size_t index) {
  const Value* before = body.parameters[index].get();
  const Value* after = body.results[1 + index];
  const Concat* concat = made_by<Concat>(after);
  if (concat == nullptr || after->node->inputs[0] != before) return std::nullopt;
  for (int axis = 0; axis < before->rank(); ++axis) {
    if (axis != concat->axis && contains(body.symbols, before->dim(axis))) return std::nullopt;
  }
  return concat->axis;
}

// The results of the scatters that lead from a carried value to its next, if nothing else reads what they overwrite.
// This is the one case in which a step's output overlaps its input.
std::vector<const Value*> updates_in_place(const Graph& body, size_t index, const Uses& uses) {
  std::vector<const Value*> updated;
  for (const Value* value = body.results[1 + index]; value != body.parameters[index].get();
       value = value->node->inputs[0]) {
    const bool scatters = made_by<ScatterNd>(value) || made_by<ScatterElements>(value);
    if (!scatters || uses.of(value->node->inputs[0]).size() != 1) return {};
    updated.push_back(value);
  }
  return updated;
}

View reserved_view(const Reservation& reservation, DType dtype, const Shape& shape, int64_t axis) {
  Shape room = shape;
  room[axis] = reservation.capacity;
  View view = dense_view(reservation.buffer, dtype, room);
  view.shape = shape;
  return view;
}

}  // namespace

struct Planner::LoopSteps {
  Routine body;
  Assignment on_entry;
  Assignment after_turn;
  Assignment on_exit;
  std::vector<std::function<void()>> deliveries;  // plan the end of a turn, once the body has been planned
  Dim turns;
};

void Planner::plan_loop(const Node& node) {
  const Graph& graph = *node.regions[0];
  const std::vector<const Origin*> origins = origins_;
  LoopSteps loop;
  loop.turns = module_.symbols->symbol("turns", kCapacities);
  Dim condition = 1;
  if (!is_counted(node)) {
    condition = module_.symbols->symbol("going", {0, 1});
    loop.on_entry.symbols.emplace_back(condition, condition_of(node.inputs[0]));
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (i < graph.parameters.size()) {
      plan_carried(node, i, loop);
    } else {
      plan_stacked(node, i, loop);
    }
  }
  assign(loop.on_entry);

  Routine* const outer = std::exchange(routine_, &loop.body);
  ++loop_depth_;
  plan_graph(graph);
  origins_ = origins;
  for (const auto& deliver : loop.deliveries) deliver();
  if (!is_counted(node)) loop.after_turn.symbols.emplace_back(condition, condition_of(graph.results[0]));
  assign(loop.after_turn);
  --loop_depth_;
  routine_ = outer;

  Step& step = add_step(Step::Kind::Loop);
  step.routines.push_back(std::move(loop.body));
  step.condition = condition;
  step.turn = graph.symbols[0];
  step.limit = node.op.as<Loop>().limit;
  step.turns = loop.turns;
  assign(loop.on_exit);
}

// A turn reads one block and writes another, and then the two change places.
void Planner::plan_carried(const Node& node, size_t index, LoopSteps& loop) {
  const Graph& body = *node.regions[0];
  const Value* initial = node.inputs[1 + index];
  const Value* parameter = body.parameters[index].get();
  const Value* next = body.results[1 + index];
  const Value* output = node.output(index);
  if (!parameter->type.is_tensor()) {
    const Place place{.box = plan_.box_count++};
    loop.on_entry.boxes.emplace_back(place.box, box_of(initial));
    loop.deliveries.emplace_back([=, this, &loop] { loop.after_turn.boxes.emplace_back(place.box, box_of(next)); });
    define(parameter, place);
    return define(output, place);
  }

  take_sizes(loop.on_entry, body.symbols, parameter->shape(), initial->shape());
  take_sizes(loop.after_turn, body.symbols, parameter->shape(), next->shape());
  take_sizes(loop.on_exit, node.symbols, output->shape(), parameter->shape());
  if (const std::optional<int64_t> axis = growing_axis(body, index)) return plan_cache(node, index, *axis, loop);

  const DType dtype = parameter->dtype();
  const int current_block = new_block(Block::Kind::Growing);
  const View first = new_buffer(dtype, initial->shape(), current_block);
  copy(view_of(initial), first);
  planned_[parameter] = {{dense_view(first.buffer, dtype, parameter->shape())}, &loop.body, std::nullopt};
  define(output, {dense_view(first.buffer, dtype, output->shape())});

  if (const std::vector<const Value*> updated = updates_in_place(body, index, uses_); !updated.empty()) {
    for (const Value* value : updated) homes_[value] = new_buffer(dtype, value->shape(), current_block);
    return;
  }
  const int next_block = new_block(Block::Kind::Growing);
  const View target = new_buffer(dtype, next->shape(), next_block);
  offer_home(body, next, target);
  loop.deliveries.emplace_back([=, this] { copy(view_of(next), target); });
  loop.after_turn.swaps.emplace_back(current_block, next_block);
}

// A cache stays in one block with room to spare, and a turn writes only what it adds.
void Planner::plan_cache(const Node& node, size_t index, int64_t axis, LoopSteps& loop) {
  const Value* initial = node.inputs[1 + index];
  const Value* parameter = node.regions[0]->parameters[index].get();
  const Value* next = node.regions[0]->results[1 + index];
  Reservation reservation = new_reservation(parameter->dtype(), parameter->shape(), axis);
  const auto view = [&](const Value* value) {
    return reserved_view(reservation, value->dtype(), value->shape(), axis);
  };

  const View source = view_of(initial);
  reservation.needed = initial->dim(axis);
  add_step(Step::Kind::Reserve).reservation = reservation;
  copy(source, view(initial));
  planned_[parameter] = {{view(parameter)}, &loop.body, std::nullopt};
  define(node.output(index), {view(node.output(index))});

  reservation.kept = parameter->dim(axis);
  reservation.needed = next->dim(axis);
  appends_[next->node] = reservation;
  homes_[next] = view(next);
}

void Planner::plan_stacked(const Node& node, size_t index, LoopSteps& loop) {
  const Graph& body = *node.regions[0];
  const Value* row = body.results[1 + index];
  const Value* output = node.output(index);
  const Dim turn = body.symbols[0];
  const auto row_in = [&](int buffer) {
    View view = dense_view(buffer, row->dtype(), row->shape());
    view.offset = turn * product(row->shape());
    return view;
  };

  if (std::ranges::none_of(output->shape(), [&](Dim dim) { return contains(node.symbols, dim); })) {
    const View whole = new_buffer(output->dtype(), output->shape());
    plan_.buffers[whole.buffer].spans_turns = true;
    const View target = row_in(whole.buffer);
    offer_home(body, row, target);
    loop.deliveries.emplace_back([=, this] { copy(view_of(row), target); });
    return define(output, {whole});
  }

  // The number of turns or the size of a row is not known ahead, so the stack grows as a cache does.
  Shape rows = row->shape();
  rows.insert(rows.begin(), turn);
  Reservation reservation = new_reservation(row->dtype(), rows, 0);
  reservation.kept = turn;
  reservation.needed = turn + 1;
  define(output, {dense_view(reservation.buffer, output->dtype(), output->shape())});
  if (contains(node.symbols, output->dim(0))) loop.on_exit.symbols.emplace_back(output->dim(0), loop.turns);
  std::vector<Check> checks;
  for (int axis = 0; axis < row->rank(); ++axis) {
    const Dim size = output->dim(1 + axis);
    if (!contains(node.symbols, size)) continue;
    loop.on_entry.symbols.emplace_back(size, 0);
    loop.after_turn.symbols.emplace_back(size, row->dim(axis));
    checks.push_back({either(equal(turn, 0), equal(size, row->dim(axis))),
                      "a stacked output must keep its shape, but on turn {} the size of axis {} went from {} to {}",
                      {turn, axis, size, row->dim(axis)}});
  }
  loop.deliveries.emplace_back([=, this, target = row_in(reservation.buffer)] {
    const View source = view_of(row);
    for (const Check& check : checks) add_step(Step::Kind::Check).check = check;
    add_step(Step::Kind::Reserve).reservation = reservation;
    copy(source, target);
  });
}

void Planner::plan_branch(const Node& node) {
  const std::vector<const Origin*> origins = origins_;
  const Dim condition = condition_of(node.inputs[0]);
  std::vector<Place> places;
  for (const auto& output : node.outputs) {
    places.push_back(output->type.is_tensor()
                         ? Place{new_buffer(output->dtype(), output->shape(), new_block(Block::Kind::Growing))}
                         : Place{.box = plan_.box_count++});
  }

  std::vector<Routine> routines(2);
  Routine* const outer = routine_;
  for (size_t side = 0; side < 2; ++side) {
    const Graph& graph = *node.regions[side];
    routine_ = &routines[side];
    routine_->failure = graph.failure;
    std::vector<View> targets(graph.results.size());
    for (size_t i = 0; i < graph.results.size(); ++i) {
      if (places[i].is_box()) continue;
      const Value* result = graph.results[i];
      targets[i] = new_buffer(result->dtype(), result->shape(), plan_.buffers[places[i].view.buffer].block);
      offer_home(graph, result, targets[i]);
    }
    plan_graph(graph);
    origins_ = origins;
    Assignment on_exit;
    for (size_t i = 0; i < graph.results.size(); ++i) {
      if (places[i].is_box()) {
        on_exit.boxes.emplace_back(places[i].box, box_of(graph.results[i]));
      } else {
        copy(view_of(graph.results[i]), targets[i]);
        take_sizes(on_exit, node.symbols, node.output(i)->shape(), graph.results[i]->shape());
      }
    }
    assign(on_exit);
  }
  routine_ = outer;

  for (size_t i = 0; i < places.size(); ++i) define(node.output(i), places[i]);
  Step& step = add_step(Step::Kind::Branch);
  step.routines = std::move(routines);
  step.condition = condition;
}

void Planner::offer_home(const Graph& region, const Value* result, const View& home) {
  if (result->node && uses_.graph_of(*result->node) == &region) homes_.emplace(result, home);
}

Reservation Planner::new_reservation(DType dtype, const Shape& shape, int64_t axis) {
  const int buffer = new_buffer(dtype, shape, new_block(Block::Kind::Growing)).buffer;
  plan_.buffers[buffer].reserved = true;
  return {buffer,
          product({shape.begin(), shape.begin() + axis}),
          product({shape.begin() + axis + 1, shape.end()}),
          module_.symbols->symbol("capacity", kCapacities),
          0,
          0};
}

Dim Planner::condition_of(const Value* value) {
  if (const Sizes* sizes = made_by<Sizes>(value)) return sizes->values[0];
  if (const Constant* constant = made_by<Constant>(value)) return *constant->value.as<uint8_t>() != 0 ? 1 : 0;
  const Place source = place_of(value, Layout::Dense);
  Step& step = add_step(Step::Kind::ReadSizes);
  step.inputs = {source};
  step.dims = {module_.symbols->symbol("condition", {0, 1})};
  return step.dims[0];
}

int Planner::box_of(const Value* value) {
  const Place source = place_of(value, Layout::Dense);
  if (source.is_box()) return source.box;
  Step& step = add_step(Step::Kind::Box);
  step.inputs = {source};
  step.outputs = {{.box = plan_.box_count++}};
  return step.outputs[0].box;
}

void Planner::assign(Assignment assignment) {
  if (!assignment.empty()) add_step(Step::Kind::Assign).assignment = std::move(assignment);
}

}  // namespace ranvier::plan
