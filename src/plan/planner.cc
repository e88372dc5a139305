#include "plan/planner.h"

#include <algorithm>

#include "base/permutation.h"

namespace ranvier::plan {

using namespace ir;

Plan make_plan(const Module& module, const Target& target) {
  Plan plan = Planner(module, target).take();
  share_blocks(plan, module.graph->symbols);
  return plan;
}

Planner::Planner(const Module& module, const Target& target) : module_(module), target_(target), uses_(*module.graph) {
  const Graph& graph = *module.graph;
  for (const auto& parameter : graph.parameters) {
    Place& place = plan_.parameters.emplace_back();
    if (parameter->type.is_tensor()) {
      place.view = new_buffer(parameter->dtype(), parameter->shape(), new_block(Block::Kind::Input));
    } else {
      place.box = plan_.box_count++;
    }
    define(parameter.get(), place);
  }
  plan_graph(graph);
  for (const Value* result : graph.results) {
    plan_.results.push_back(result->type.is_tensor() ? Place{result_view(result)} : planned(result).place);
  }
  for (int i = 0; i < std::ssize(plan_.results); ++i) {
    if (plan_.results[i].is_view() && target.places_results()) set_apart(i);
  }
  // After the checks on the inputs, so that sizes which make no sense are explained and not allocated.
  std::vector<Step>& steps = plan_.main.steps;
  steps.insert(std::ranges::find_if(steps, [](const Step& step) { return step.kind != Step::Kind::Check; }),
               Step{Step::Kind::LayOutArena});
}

View Planner::result_view(const Value* value) {
  origins_ = {value->node ? value->node->origin.get() : nullptr};
  View view = view_of(value, Layout::Dense);
  const int block = plan_.buffers[view.buffer].block;
  if (block < 0 || plan_.blocks[block].kind == Block::Kind::Growing) return view;
  View result = new_buffer(view.dtype, view.shape);
  copy(view, result);
  return result;
}

void Planner::set_apart(int index) {
  const View& result = plan_.results[index].view;
  Buffer& buffer = plan_.buffers[result.buffer];
  const bool fills_it = result.offset == 0 && product(result.shape) == product(buffer.shape);
  const Dims& given = module_.graph->symbols;
  if (buffer.block < 0 && fills_it && depends_only_on(buffer.shape, given) && depends_only_on(result.shape, given)) {
    buffer.block = new_block(Block::Kind::Output);
    plan_.blocks[buffer.block].result = index;
  }
}

void Planner::plan_graph(const Graph& graph) {
  known_symbols_.insert(graph.symbols.begin(), graph.symbols.end());
  for (Group& group : fuse(graph, uses_, target_)) {
    origins_.clear();
    for (const Node* node : group.nodes) {
      if (std::ranges::count(origins_, node->origin.get()) == 0) origins_.push_back(node->origin.get());
    }
    plan_group(group);
    known_symbols_.insert(group.nodes[0]->symbols.begin(), group.nodes[0]->symbols.end());
  }
}

void Planner::plan_group(Group& group) {
  const Node& node = *group.nodes[0];
  switch (node.op.kind()) {
    case OpKind::Reshape:
    case OpKind::Transpose:
    case OpKind::Broadcast:
    case OpKind::Slice: return plan_view(node);
    case OpKind::Concat: return plan_concat(node);
    case OpKind::Loop: return plan_loop(node);
    case OpKind::If: return plan_branch(node);
    case OpKind::Sizes: return define(node.output(), {});  // written out only if something reads it as a tensor
    case OpKind::Check: add_step(Step::Kind::Check).check = node.op.as<Check>(); return;
    case OpKind::ReadSizes: {
      const Place source = place_of(node.inputs[0], Layout::Dense);
      Step& step = add_step(Step::Kind::ReadSizes);
      step.inputs = {source};
      step.dims = node.symbols;
      return;
    }
    default: return plan_compute(group);
  }
}

void Planner::plan_view(const Node& node) {
  const View source = view_of(node.inputs[0]);
  const Shape& shape = node.output()->shape();
  std::optional<View> view;
  switch (node.op.kind()) {
    case OpKind::Transpose: view = transposed(source, node.op.as<Transpose>().perm); break;
    case OpKind::Broadcast: view = broadcasted(source, shape); break;
    case OpKind::Slice: view = sliced(source, node.op.as<Slice>()); break;
    default: view = reshaped(source, shape);
  }
  if (!view) {
    view = home_of(node.output(), Layout::Strided);
    std::optional<View> target = reshaped(*view, source.shape);
    if (!target) {
      view = new_buffer(source.dtype, shape);
      target = dense_view(view->buffer, source.dtype, source.shape);
    }
    copy(source, *target);
  }
  define(node.output(), {*view});
}

void Planner::plan_concat(const Node& node) {
  if (const auto append = appends_.find(&node); append != appends_.end()) {
    add_step(Step::Kind::Reserve).reservation = append->second;
  }
  const int64_t axis = node.op.as<Concat>().axis;
  const View whole = concat_home(node);
  Dim start = 0;
  for (const Value* part : node.inputs) {
    copy(view_of(part), sliced(whole, axis, start, part->dim(axis)));
    start = start + part->dim(axis);
  }
  define(node.output(), {whole});
}

void Planner::plan_compute(Group& group) {
  const Node& node = *group.nodes[0];
  const bool deferred = node.op.is<Deferred>();
  Support support;
  if (group.task.kind == Task::Kind::Formula) {
    support = {std::vector(group.inputs.size(), Layout::Strided), Layout::Rows};
  } else if (!deferred) {
    support = target_.support(*group.task.node);
    support.inputs.resize(node.inputs.size(), Layout::Dense);
  }
  support.inputs.resize(group.inputs.size(), deferred ? Layout::Dense : Layout::Rows);

  std::vector<Place> inputs;
  for (size_t i = 0; i < group.inputs.size(); ++i) inputs.push_back(place_of(group.inputs[i], support.inputs[i]));
  std::vector<Place> outputs;
  for (const Value* value : group.outputs) {
    Place& place = outputs.emplace_back();
    if (!value->type.is_tensor()) {
      place.box = plan_.box_count++;
    } else if (node.symbols.empty()) {
      place.view = home_of(value, support.output);
    } else {
      place.view = new_buffer(value->dtype(), value->shape());
    }
    define(value, place);
  }
  Step& step = add_step(deferred ? Step::Kind::Deferred : Step::Kind::Compute);
  step.inputs = std::move(inputs);
  step.outputs = std::move(outputs);
  step.task = std::move(group.task);
}

Planner::Planned& Planner::planned(const Value* value) {
  Planned& entry = planned_[value];
  if (entry.place.is_view() || entry.place.is_box()) return entry;
  if (const Sizes* sizes = made_by<Sizes>(value); sizes && !value->is_constant) {
    entry.place.view = new_buffer(value->dtype(), value->shape());
    Step& step = add_step(Step::Kind::WriteSizes, entry.routine);
    step.outputs = {entry.place};
    step.dims = sizes->values;
  } else {
    entry.place.view = constant_view(value);
  }
  return entry;
}

Place Planner::place_of(const Value* value, Layout layout) {
  if (layout == Layout::Packed) return {};
  Planned& entry = planned(value);
  const View& view = entry.place.view;
  if (entry.place.is_box() || has_layout(view, layout)) return entry.place;
  if (!entry.dense_copy && value->is_constant) entry.dense_copy = constant_view(value);
  if (!entry.dense_copy) {
    // In the routine that made the value, so that a loop does not copy it on every turn.
    entry.dense_copy = new_buffer(view.dtype, view.shape);
    copy(view, *entry.dense_copy, entry.routine);
  }
  return {*entry.dense_copy};
}

View Planner::home_of(const Value* value, Layout layout) {
  const auto settled = homes_.find(value);
  if (settled != homes_.end() && has_layout(settled->second, layout)) return settled->second;
  const std::span<const Node* const> users = uses_.of(value);
  for (const Node* user : users) {
    if (user == nullptr || !uses_.in_same_graph(*user, *value->node)) continue;
    // Other users may need it dense, and would copy it out again.
    const Layout needed = users.size() > 1 || layout == Layout::Dense ? Layout::Dense : Layout::Rows;
    if (const std::optional<View> view = wished_by(*user, value); view && has_layout(*view, needed)) return *view;
  }
  return new_buffer(value->dtype(), value->shape());
}

std::optional<View> Planner::wished_by(const Node& user, const Value* value) {
  if (user.outputs.size() != 1 || !is_known(user.output()->shape())) return std::nullopt;
  if (user.op.is<Reshape>()) return reshaped(home_of(user.output(), Layout::Strided), value->shape());
  if (const Transpose* transpose = user.op.get_if<Transpose>()) {
    return transposed(home_of(user.output(), Layout::Strided), inverse_permutation(transpose->perm));
  }
  if (!user.op.is<Concat>() || appends_.contains(&user)) return std::nullopt;
  const int64_t axis = user.op.as<Concat>().axis;
  const Dim start = start_in(user, value);
  if (!is_known({start})) return std::nullopt;
  View part = sliced(concat_home(user), axis, start, value->dim(axis));
  return part.shape == value->shape() ? std::optional(part) : std::nullopt;
}

// Found for all parts at once, since an unrolled loop joins hundreds.
Dim Planner::start_in(const Node& concat, const Value* part) {
  std::unordered_map<const Value*, Dim>& starts = concat_starts_[&concat];
  if (starts.empty()) {
    Dim start = 0;
    for (const Value* input : concat.inputs) {
      starts.try_emplace(input, start);
      start = start + input->dim(concat.op.as<Concat>().axis);
    }
  }
  return starts.at(part);
}

View Planner::concat_home(const Node& concat) {
  if (const auto settled = homes_.find(concat.output()); settled != homes_.end()) return settled->second;
  // A chain of concatenations is followed only so far, to bound the recursion.
  constexpr int kNestedConcats = 8;
  const Value* value = concat.output();
  ++concat_depth_;
  View home =
      concat_depth_ > kNestedConcats ? new_buffer(value->dtype(), value->shape()) : home_of(value, Layout::Strided);
  --concat_depth_;
  return homes_[value] = std::move(home);
}

bool Planner::is_known(const Shape& shape) const {
  bool known = true;
  for (const Dim dim : shape) for_each_symbol(dim, [&](Dim symbol) { known &= known_symbols_.contains(symbol); });
  return known;
}

int Planner::new_block(Block::Kind kind) {
  plan_.blocks.push_back({kind});
  return static_cast<int>(plan_.blocks.size()) - 1;
}

View Planner::new_buffer(DType dtype, const Shape& shape, int block) {
  plan_.buffers.push_back({dtype, shape, block});
  return dense_view(static_cast<int>(plan_.buffers.size()) - 1, dtype, shape);
}

View Planner::constant_view(const Value* value) {
  const int block = new_block(Block::Kind::Constant);
  plan_.blocks[block].constant = value;
  return new_buffer(value->dtype(), value->shape(), block);
}

Step& Planner::add_step(Step::Kind kind, Routine* routine) {
  Step& step = (routine ? routine : routine_)->steps.emplace_back();
  step.kind = kind;
  step.origins = origins_;
  step.in_loop = loop_depth_ > 0;
  return step;
}

void Planner::copy(const View& from, const View& to, Routine* routine) {
  if (coincide(from, to)) return;
  Step& step = add_step(Step::Kind::Compute, routine);
  step.task.kind = Task::Kind::Copy;
  step.inputs = {{from}};
  step.outputs = {{to}};
}

}  // namespace ranvier::plan
