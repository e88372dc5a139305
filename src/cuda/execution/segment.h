#pragma once

#include <list>

#include "cuda/execution/recordings.h"

namespace ranvier::cuda {

// Neighbouring steps of a routine. Where none of them makes the host wait, they are recorded as one graph.
class Segment {
 public:
  Segment(Frame& frame, const plan::Routine& routine, std::span<const plan::Step> steps, bool may_record);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  void run();
  // Binds, tunes and records, where the input shapes are enough for that.
  void prepare(bool surely_runs);
  runtime::Sequence& steps() { return steps_; }
  const runtime::Sequence& steps() const { return steps_; }

 private:
  runtime::Sequence steps_;
  std::optional<Recordings> recordings_;
  bool has_regions_ = false;  // on the card, which run slowly unless they are recorded
};

// A routine as segments, and the steps between them.
class Routine {
 public:
  // The routine of a step that is itself recorded is not divided.
  Routine(Frame& frame, const plan::Routine& routine, std::span<const plan::Step> steps, bool is_divided);

  void run();
  void prepare(bool surely_runs);
  void invalidate();
  void report(std::vector<runtime::StepProfile>& profile) const;
  double seconds() const;

 private:
  std::list<Segment> segments_;
};

}  // namespace ranvier::cuda
