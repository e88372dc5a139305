#pragma once

#include "cuda/execution/frame.h"
#include "cuda/execution/turn_table.h"

namespace ranvier::cuda {

using Rehearsals = std::unordered_map<const plan::Step*, std::unique_ptr<runtime::Action>>;

// The next turns of a growing loop, as many as the host foresees at once. It lives while they are recorded.
class Stretch {
 public:
  // Looks ahead from the frame's present sizes, and leaves them as they are.
  Stretch(Frame& frame, const plan::Step& loop);
  Stretch(const Stretch&) = delete;
  Stretch& operator=(const Stretch&) = delete;
  ~Stretch() { frame_.stretch = nullptr; }

  // It stops before a turn that is invalid, and so may have none, and where a steady symbol changes.
  int64_t turns() const { return turns_; }
  // Grows the blocks, so that no address changes during the stretch.
  void make_room();
  void rehearse(const Rehearsals& actions);
  // Sets the frame's sizes to those after the last turn.
  void skip();

  TurnTable& table() { return table_; }
  int64_t most_bytes(const plan::Buffer& buffer) const;

 private:
  void survey(const plan::Routine& routine);
  void foresee();
  bool is_valid() const;
  bool is_steady() const;
  // Takes the present turn's needs into account, unless that would make the sum of their bytes more than `most`.
  bool admit(int64_t most);
  void advance();
  void rewind();

  Frame& frame_;
  const plan::Step& loop_;
  const Role& role_;
  Ints start_;  // of each symbol that is lent
  Ints next_;
  int64_t turns_ = 0;

  std::vector<const ir::Check*> checks_;
  std::vector<const plan::Step*> varying_;
  std::vector<const plan::Buffer*> written_;
  std::vector<std::pair<int, int>> swaps_;
  std::vector<std::pair<const plan::Reservation*, int64_t>> reservations_;  // with the most that each needs
  std::unordered_map<const plan::Buffer*, int64_t> most_bytes_;             // of those whose size varies
  int64_t bytes_ = 0;                                                       // that the last turn needs for both
  TurnTable table_;
};

// Whether the loop has another turn, by the frame's sizes.
inline bool goes_on(const Frame& frame, const plan::Step& loop) {
  return frame.size(loop.turn) < frame.size(loop.limit) && frame.size(loop.condition) != 0;
}

}  // namespace ranvier::cuda
