#include "cuda/execution/segment.h"

#include <algorithm>

namespace ranvier::cuda {
namespace {

int64_t count_steps(std::span<const plan::Step> steps, const std::function<bool(const plan::Step&)>& counts) {
  int64_t count = 0;
  for (const plan::Step& step : steps) {
    count += counts(step) ? 1 : 0;
    for (const plan::Routine& inner : step.routines) count += count_steps(inner.steps, counts);
  }
  return count;
}

}  // namespace

Segment::Segment(Frame& frame, const plan::Routine& routine, std::span<const plan::Step> steps, bool may_record)
    : steps_(frame, routine, steps) {
  const auto is_work = [](const plan::Step& step) {
    return step.kind == plan::Step::Kind::Compute || !step.routines.empty();
  };
  const auto is_region = [&](const plan::Step& step) {
    return frame.schedule.role(step).on_card && !step.routines.empty();
  };
  if (!may_record || !frame.queue.facilities().options.use_graphs || count_steps(steps, is_work) < 2) return;
  recordings_.emplace(frame, steps, Recordings::Work{[this] { steps_.run(); }, [this] { steps_.invalidate(); }});
  has_regions_ = !steps[0].in_loop && count_steps(steps, is_region) > 0;
}

void Segment::run() {
  if (!recordings_ || !recordings_->launch(has_regions_)) steps_.run();
}

void Segment::prepare(bool surely_runs) {
  surely_runs ? steps_.prepare() : steps_.prepare_if_valid();
  if (recordings_) recordings_->prepare();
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
