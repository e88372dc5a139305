#pragma once

#include <list>

#include "cuda/execution/frame.h"

namespace ranvier::cuda {

// Neighbouring steps of a routine. Where none of them makes the host wait, they are recorded as one graph for each set
// of sizes and addresses that keeps coming back.
class Segment {
 public:
  Segment(Frame& frame, const plan::Routine& routine, std::span<const plan::Step> steps, bool may_record);

  void run();
  // Binds, tunes and records, where the input shapes are enough for that.
  void prepare(bool surely_runs);
  runtime::Sequence& steps() { return steps_; }
  const runtime::Sequence& steps() const { return steps_; }

 private:
  struct Recording {
    Ints key;
    Graph graph;
    bool has_loops = false;
    // A library that starts up may spoil the first try, and running the steps once gets that over with.
    int tries_left = 2;
    Ints effects;  // the value in which the steps leave each of `set_`
  };

  void survey(std::span<const plan::Step> steps);
  void make_key();
  // Moves the one for the key to the front, and tells whether it was there.
  bool recall();
  void record(Recording& recording);

  Frame& frame_;
  runtime::Sequence steps_;
  bool may_record_;
  bool has_regions_ = false;  // on the card, which run slowly unless they are recorded
  bool foreseeable_ = true;
  int work_ = 0;
  std::vector<int> read_;    // slots of the symbols that the steps take from the host
  std::vector<int> set_;     // and of those that they set there
  std::vector<int> placed_;  // the blocks that the caller may place
  Ints key_;
  int64_t generation_ = -1;
  std::list<Recording> recordings_;  // the last used is first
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
