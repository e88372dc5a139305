#include "cuda/execution/stretch.h"

#include <algorithm>

namespace ranvier::cuda {
namespace {

using Kind = plan::Step::Kind;

constexpr int64_t kMostTurns = 1 << 16;
// Where data ends a loop, work and memory for turns that may never come are kept in proportion to those so far.
constexpr int64_t kLeastTurns = 128;
constexpr int64_t kSpareBytes = int64_t{64} << 20;

}  // namespace

Stretch::Stretch(Frame& frame, const plan::Step& loop)
    : frame_(frame), loop_(loop), role_(frame.schedule.role(loop)), next_(carried_symbols(loop).size()) {
  for (const Dim symbol : role_.lent) start_.push_back(frame.size(symbol));
  survey(loop.routines[0]);
  foresee();
  frame.stretch = this;
}

void Stretch::survey(const plan::Routine& routine) {
  const Schedule& schedule = frame_.schedule;
  if (!routine.failure.empty()) return;
  for (const plan::Step& step : routine.steps) {
    const Role& role = schedule.role(step);
    if (step.kind == Kind::Check && !role.on_card) checks_.push_back(&step.check);
    if (step.kind == Kind::Reserve) reservations_.emplace_back(&step.reservation, 0);
    if (role.varies) varying_.push_back(&step);
    swaps_.insert(swaps_.end(), step.assignment.swaps.begin(), step.assignment.swaps.end());
    for (const plan::Place& output : step.outputs) {
      const plan::Buffer& buffer = frame_.program.plan.buffers[output.view.buffer];
      if (buffer.reserved || !frame_.is_growing(output.view.buffer)) continue;
      written_.push_back(&buffer);
      if (std::ranges::any_of(buffer.shape, [&](Dim dim) { return schedule.roles().moves(dim); })) {
        most_bytes_[&buffer] = 0;
      }
    }
    if (step.kind == Kind::Branch && !role.on_card) {
      survey(step.routines[frame_.size(step.condition) != 0 ? 0 : 1]);
    } else {
      for (const plan::Routine& inner : step.routines) survey(inner);
    }
  }
}

void Stretch::foresee() {
  const int64_t most_turns = role_.waits ? std::clamp(frame_.size(loop_.turn), kLeastTurns, kMostTurns) : kMostTurns;
  int64_t most_bytes = INT64_MAX;
  while (turns_ < most_turns && goes_on(frame_, loop_) && is_steady() && is_valid() && admit(most_bytes)) {
    if (++turns_ == 1 && role_.waits) most_bytes = 2 * bytes_ + (frame_.allowance.memory_limit ? 0 : kSpareBytes);
    advance();
  }
  rewind();
}

bool Stretch::is_valid() const {
  return std::ranges::all_of(checks_, [&](const ir::Check* check) { return frame_.size(check->condition) != 0; }) &&
         std::ranges::all_of(carried_symbols(loop_), [&](const std::pair<Dim, Dim>& carried) {
           return carried.first == loop_.condition || carried.first.range().contains(frame_.size(carried.second));
         });
}

bool Stretch::is_steady() const {
  return std::ranges::all_of(role_.steady, [&](Dim symbol) {
    return frame_.size(symbol) == start_[std::ranges::find(role_.lent, symbol) - role_.lent.begin()];
  });
}

bool Stretch::admit(int64_t most) {
  // In floating point, since the sizes of a turn that never comes may overflow.
  double bytes = 0;
  const auto add = [&](DType dtype, const Dims& shape) {
    auto product = static_cast<double>(size_of(dtype));
    for (const Dim dim : shape) product *= static_cast<double>(frame_.size(dim));
    bytes += product;
  };
  for (const auto& [buffer, _] : most_bytes_) add(buffer->dtype, buffer->shape);
  for (const auto& [room, _] : reservations_) {
    add(frame_.program.plan.buffers[room->buffer].dtype, {room->outer, room->needed, room->inner});
  }
  if (bytes > static_cast<double>(std::min(most, INT64_MAX / 4))) return false;
  bytes_ = static_cast<int64_t>(bytes);
  for (auto& [buffer, so_far] : most_bytes_) so_far = std::max(so_far, frame_.bytes_of(*buffer));
  for (auto& [room, so_far] : reservations_) so_far = std::max(so_far, frame_.size(room->needed));
  return true;
}

void Stretch::advance() {
  const std::span<const std::pair<Dim, Dim>> carried = carried_symbols(loop_);
  for (size_t i = 0; i < carried.size(); ++i) {
    const bool is_data = role_.waits && carried[i].first == loop_.condition;
    next_[i] = is_data ? 1 : frame_.size(carried[i].second);
  }
  for (size_t i = 0; i < carried.size(); ++i) frame_.set(frame_.slot(carried[i].first), next_[i]);
  frame_.set(frame_.slot(loop_.turn), frame_.size(loop_.turn) + 1);
  frame_.tick();
}

void Stretch::rewind() {
  for (size_t i = 0; i < start_.size(); ++i) frame_.set(frame_.slot(role_.lent[i]), start_[i]);
}

void Stretch::skip() {
  for (int64_t turn = 0; turn < turns_; ++turn) advance();
}

int64_t Stretch::most_bytes(const plan::Buffer& buffer) const {
  const auto found = most_bytes_.find(&buffer);
  return found != most_bytes_.end() ? found->second : frame_.bytes_of(buffer);
}

void Stretch::make_room() {
  for (const auto& [room, needed] : reservations_) frame_.reserve(*room, needed);
  for (const auto& [current, next] : swaps_) {
    const plan::Buffer& buffer = *std::ranges::find(frame_.program.plan.buffers, next, &plan::Buffer::block);
    frame_.enlarge(frame_.blocks[current], most_bytes(buffer));
  }
  for (const plan::Buffer* buffer : written_) frame_.ensure(frame_.blocks[buffer->block], most_bytes(*buffer));
}

void Stretch::rehearse(const Rehearsals& actions) {
  for (int64_t turn = 0; turn < turns_ && !varying_.empty(); ++turn) {
    for (const plan::Step* step : varying_) actions.at(step)->execute();
    table_.end_turn();
    advance();
  }
  rewind();
  frame_.recorded_tables.push_back(table_.upload(frame_.queue, frame_.size(loop_.turn)));
}

}  // namespace ranvier::cuda
