#pragma once

#include <list>

#include "cuda/execution/frame.h"

namespace ranvier::cuda {

// The graphs of some steps, one for each set of sizes and addresses that keeps coming back.
class Recordings {
 public:
  struct Work {
    std::function<void()> enqueue;
    std::function<void()> invalidate;  // after a recording has failed
  };

  // `also_read` has any symbol that the steps set, but that the work starts from.
  Recordings(Frame& frame, std::span<const plan::Step> steps, Work work, const Dims& also_read = {});

  // Launches the graph for the present sizes, and tells whether there was one. Recording costs more than a run, so
  // unless `is_urgent` it waits until the same sizes come again.
  bool launch(bool is_urgent);
  // Records, where the input shapes are enough for that.
  void prepare();

 private:
  struct Recording {
    Ints key;
    std::vector<runtime::DeviceMemory> tables;
    Graph graph;
    bool has_loops = false;
    // A library that starts up may spoil the first try, and running the steps once gets that over with.
    int tries_left = 2;
    Ints effects;  // the value in which the steps leave each of `set_`
  };

  void survey(std::span<const plan::Step> steps);
  // Moves the one for the present key to the front, and tells whether it was there.
  bool recall();
  void add();
  void record(Recording& recording);
  void undo(const Recording& recording, const std::vector<runtime::Memory>& before);

  Frame& frame_;
  Work work_;
  bool foreseeable_ = true;
  std::vector<int> read_;    // slots of the symbols that the steps take from the host
  std::vector<int> set_;     // and of those that they set there
  std::vector<int> placed_;  // the blocks that the caller may place
  Ints key_;
  int64_t generation_ = -1;
  std::list<Recording> recordings_;  // the last used is first
};

}  // namespace ranvier::cuda
