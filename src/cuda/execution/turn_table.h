// A graph freezes the arguments of its kernels. So those whose sizes vary read theirs from memory, and each turn starts
// by writing there the few words that differ from turn to turn.
#pragma once

#include <unordered_map>

#include "cuda/execution/queue.h"

namespace ranvier::cuda {

class TurnTable {
 public:
  // ---- While the turns are rehearsed
  void note(const plan::Step& step, const Function& function, const Grid& grid, const Arguments& arguments);
  void end_turn();

  // The graph needs the memory for as long as it lives. Null where nothing was noted.
  runtime::DeviceMemory upload(Queue& queue, int64_t first_turn);

  // ---- While the body is recorded
  void start_turn(Queue& queue, const int64_t* turn) const;
  void launch(Queue& queue, const plan::Step& step) const;

 private:
  // One kernel node. It has no blocks in the turns that do not use it.
  struct Node {
    int64_t position;  // among the launches of its step
    const Function* function;
    Grid grid;
    Ints words;                 // a kernels::ThisTurn
    std::vector<Ints> changes;  // each word in each turn; left empty while it stays as it is
    size_t first_word = 0;
  };
  struct Launches {
    std::vector<Node> nodes;  // in the order of their positions
    int64_t in_this_turn = 0;
  };

  std::unordered_map<const plan::Step*, Launches> launches_;
  int64_t turns_ = 0;
  Transfers::Rows rows_{};
};

}  // namespace ranvier::cuda
