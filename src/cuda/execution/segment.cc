#include "cuda/execution/segment.h"

#include <algorithm>

namespace ranvier::cuda {
namespace {

constexpr size_t kKeptRecordings = 64;

}  // namespace

Segment::Segment(Frame& frame, const plan::Routine& routine, std::span<const plan::Step> steps, bool may_record)
    : frame_(frame), steps_(frame, routine, steps), may_record_(may_record) {
  if (!may_record) return;
  // The arena's layout follows from all the input sizes.
  for (const Dim symbol : frame.program.module.graph->symbols) read_.push_back(frame.slot(symbol));
  survey(steps);
  may_record_ = work_ > 1 && frame.queue.facilities().options.use_graphs;
  has_regions_ &= !steps.empty() && !steps[0].in_loop;
  for (size_t i = 0; i < frame.blocks.size(); ++i) {
    const plan::Block::Kind kind = frame.program.plan.blocks[i].kind;
    if (kind == plan::Block::Kind::Input || kind == plan::Block::Kind::Output) placed_.push_back(static_cast<int>(i));
  }
}

void Segment::survey(std::span<const plan::Step> steps) {
  const Roles& roles = frame_.schedule.roles();
  const auto has = [](const std::vector<int>& slots, int slot) { return std::ranges::count(slots, slot) > 0; };
  for (const plan::Step& step : steps) {
    const Role& role = frame_.schedule.role(step);
    for (const Dim symbol : role.reads) {
      const int slot = frame_.slot(symbol);
      if (roles.moves(symbol) || has(read_, slot) || has(set_, slot)) continue;
      read_.push_back(slot);
      // A stack's first turn looks at the capacity that the last run left.
      foreseeable_ &= symbol == step.reservation.capacity;
    }
    for (const Dim symbol : role.sets) {
      if (!roles.moves(symbol) && !has(set_, frame_.slot(symbol))) set_.push_back(frame_.slot(symbol));
    }
    work_ += step.kind == plan::Step::Kind::Compute || !step.routines.empty() ? 1 : 0;
    has_regions_ |= role.on_card && !step.routines.empty();
    for (const plan::Routine& inner : step.routines) survey(inner.steps);
  }
}

void Segment::make_key() {
  key_.clear();
  for (const int slot : read_) key_.push_back(frame_[slot]);
  for (const int block : placed_) key_.push_back(reinterpret_cast<intptr_t>(frame_.blocks[block].data));
}

bool Segment::recall() {
  if (std::exchange(generation_, frame_.queue.generation()) != frame_.queue.generation()) {
    for (Recording& recording : recordings_) recording.graph = {};
  }
  make_key();
  const auto found = std::ranges::find(recordings_, key_, &Recording::key);
  if (found == recordings_.end()) return false;
  recordings_.splice(recordings_.begin(), recordings_, found);
  return true;
}

void Segment::run() {
  const runtime::Allowance& allowance = frame_.allowance;
  if (!may_record_ || allowance.profile) return steps_.run();
  const bool is_known = recall();
  if (!is_known) {
    if (allowance.strict) return steps_.run();
    if (recordings_.size() == kKeptRecordings) recordings_.pop_back();
    recordings_.push_front({key_});
  }
  Recording& recording = recordings_.front();
  // Recording costs more than a run, so it waits until the same sizes come again.
  if (!recording.graph && recording.tries_left > 0 && !allowance.strict && (is_known || has_regions_))
    record(recording);
  if (!recording.graph) return steps_.run();
  recording.graph.launch(frame_.queue);
  if (recording.has_loops) frame_.queue.expect_loops();
  for (size_t i = 0; i < set_.size(); ++i) frame_.set(set_[i], recording.effects[i]);
}

// Where it fails, all is as it was, and running the steps one by one gives the result or the proper error: a region
// that is invalid for these shapes may never be entered.
void Segment::record(Recording& recording) {
  const std::vector<runtime::Memory> before = frame_.blocks;
  frame_.recorded_steps = 0;
  frame_.recorded_loops = false;
  try {
    recording.graph = cuda::record(frame_.queue, [&] { steps_.run(); });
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
  steps_.invalidate();
  frame_.carried.clear();
  for (size_t i = 0; i < read_.size(); ++i) frame_.set(read_[i], recording.key[i]);
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i].capacity == 0 || before[i].data == frame_.blocks[i].data) continue;
    frame_.ensure(frame_.blocks[i], before[i].capacity);
    frame_.copy(frame_.blocks[i].data, before[i].data, before[i].capacity);
  }
}

void Segment::prepare(bool surely_runs) {
  surely_runs ? steps_.prepare() : steps_.prepare_if_valid();
  if (!may_record_ || !foreseeable_) return;
  if (!recall()) {
    if (recordings_.size() == kKeptRecordings) recordings_.pop_back();
    recordings_.push_front({key_});
  }
  Recording& recording = recordings_.front();
  if (recording.tries_left > 0) record(recording);
  if (recording.graph) recording.graph.upload(frame_.queue);
}

Routine::Routine(Frame& frame, const plan::Routine& routine, std::span<const plan::Step> steps, bool is_divided) {
  const auto waits = [&](const plan::Step& step) { return is_divided && frame.schedule.role(step).waits; };
  // Even with no steps there is a segment, which fails where the routine does.
  do {
    const bool first_waits = !steps.empty() && waits(steps[0]);
    const size_t count =
        std::ranges::find_if(steps, [&](const plan::Step& step) { return waits(step) != first_waits; }) - steps.begin();
    segments_.emplace_back(frame, routine, steps.first(count), is_divided && !first_waits);
    steps = steps.subspan(count);
  } while (!steps.empty());
}

void Routine::run() {
  for (Segment& segment : segments_) segment.run();
}

void Routine::prepare(bool surely_runs) {
  for (Segment& segment : segments_) segment.prepare(surely_runs);
}

void Routine::invalidate() {
  for (Segment& segment : segments_) segment.steps().invalidate();
}

void Routine::report(std::vector<runtime::StepProfile>& profile) const {
  for (const Segment& segment : segments_) segment.steps().report(profile);
}

double Routine::seconds() const {
  double sum = 0;
  for (const Segment& segment : segments_) sum += segment.steps().seconds();
  return sum;
}

}  // namespace ranvier::cuda
