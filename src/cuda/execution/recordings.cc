#include "cuda/execution/recordings.h"

#include <algorithm>

namespace ranvier::cuda {
namespace {

constexpr size_t kKeptRecordings = 64;

}  // namespace

Recordings::Recordings(Frame& frame, std::span<const plan::Step> steps, Work work, const Dims& also_read)
    : frame_(frame), work_(std::move(work)) {
  // The arena's layout follows from all the input sizes.
  for (const Dim symbol : frame.program.module.graph->symbols) read_.push_back(frame.slot(symbol));
  for (const Dim symbol : also_read) read_.push_back(frame.slot(symbol));
  survey(steps);
  for (size_t i = 0; i < frame.blocks.size(); ++i) {
    const plan::Block::Kind kind = frame.program.plan.blocks[i].kind;
    if (kind == plan::Block::Kind::Input || kind == plan::Block::Kind::Output) placed_.push_back(static_cast<int>(i));
  }
}

void Recordings::survey(std::span<const plan::Step> steps) {
  const Symbols& on_card = frame_.schedule.roles().on_card;
  const auto has = [](const std::vector<int>& slots, int slot) { return std::ranges::count(slots, slot) > 0; };
  for (const plan::Step& step : steps) {
    const Role& role = frame_.schedule.role(step);
    for (const Dim symbol : role.reads) {
      const int slot = frame_.slot(symbol);
      if (on_card.contains(symbol) || has(read_, slot) || has(set_, slot)) continue;
      read_.push_back(slot);
      // A stack's first turn looks at the capacity that the last run left.
      foreseeable_ &= symbol == step.reservation.capacity;
    }
    for (const Dim symbol : role.sets) {
      if (!on_card.contains(symbol) && !has(set_, frame_.slot(symbol))) set_.push_back(frame_.slot(symbol));
    }
    for (const plan::Routine& inner : step.routines) survey(inner.steps);
  }
}

bool Recordings::recall() {
  if (std::exchange(generation_, frame_.queue.generation()) != frame_.queue.generation()) {
    for (Recording& recording : recordings_) {
      recording.graph = {};
      recording.tables.clear();
    }
  }
  key_.clear();
  for (const int slot : read_) key_.push_back(frame_[slot]);
  for (const int block : placed_) key_.push_back(reinterpret_cast<intptr_t>(frame_.blocks[block].data));
  const auto found = std::ranges::find(recordings_, key_, &Recording::key);
  if (found == recordings_.end()) return false;
  recordings_.splice(recordings_.begin(), recordings_, found);
  return true;
}

void Recordings::add() {
  if (recordings_.size() == kKeptRecordings) recordings_.pop_back();
  recordings_.push_front({key_});
}

bool Recordings::launch(bool is_urgent) {
  const runtime::Allowance& allowance = frame_.allowance;
  if (allowance.profile) return false;
  const bool is_known = recall();
  if (!is_known && allowance.strict) return false;
  if (!is_known) add();
  Recording& recording = recordings_.front();
  if (!recording.graph && recording.tries_left > 0 && !allowance.strict && (is_known || is_urgent)) record(recording);
  if (!recording.graph) return false;
  recording.graph.launch(frame_.queue);
  if (recording.has_loops) frame_.queue.expect_loops();
  for (size_t i = 0; i < set_.size(); ++i) frame_.set(set_[i], recording.effects[i]);
  return true;
}

void Recordings::prepare() {
  if (!foreseeable_) return;
  if (!recall()) add();
  Recording& recording = recordings_.front();
  if (recording.tries_left > 0) record(recording);
  if (recording.graph) recording.graph.upload(frame_.queue);
}

// Where it fails, all is as it was, and running the steps one by one gives the result or the proper error: a region
// that is invalid for these shapes may never be entered.
void Recordings::record(Recording& recording) {
  const std::vector<runtime::Memory> before = frame_.blocks;
  frame_.recorded_steps = 0;
  frame_.recorded_loops = false;
  frame_.recorded_tables.clear();
  try {
    recording.graph = cuda::record(frame_.queue, work_.enqueue);
    recording.tables = std::exchange(frame_.recorded_tables, {});
    recording.has_loops = frame_.recorded_loops;
    recording.effects.clear();
    for (const int slot : set_) recording.effects.push_back(frame_[slot]);
    // The graph's first steps still use a block that a later one has outgrown.
    for (size_t i = 0; i < before.size(); ++i) {
      if (before[i].owner != frame_.blocks[i].owner) frame_.queue.retire(before[i].owner);
    }
    return;
  } catch (const runtime::Stopped&) {
    throw;
  } catch (const ShapeError&) {
    recording.tries_left = 0;
  } catch (const Error& error) {
    --recording.tries_left;
    const auto& warn = frame_.queue.facilities().options.warn;
    if (warn) warn(fmt::format("running step by step, without a CUDA graph: {}", error.what()));
  }
  recording.graph = {};
  undo(recording, before);
}

void Recordings::undo(const Recording& recording, const std::vector<runtime::Memory>& before) {
  work_.invalidate();
  frame_.carried.clear();
  for (size_t i = 0; i < read_.size(); ++i) frame_.set(read_[i], recording.key[i]);
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i].capacity == 0 || before[i].data == frame_.blocks[i].data) continue;
    frame_.ensure(frame_.blocks[i], before[i].capacity);
    frame_.copy(frame_.blocks[i].data, before[i].data, before[i].capacity);
  }
}

}  // namespace ranvier::cuda
