// Small kernels that move bytes about. In a graph they are quicker than copy nodes, which change engines.
#pragma once

#include "cuda/step.h"

namespace ranvier::cuda {

class Queue;

class Transfers {
 public:
  struct Copy {
    std::byte* to;
    const std::byte* from;
    int64_t bytes;
  };

  explicit Transfers(const Workshop& workshop);

  // Each address is 16-byte aligned, and no two copies overlap.
  void copy(Queue& queue, std::span<const Copy> copies) const;
  // The bytes travel as the kernel's argument, so a graph keeps them. There are not many.
  void write(Queue& queue, std::byte* to, std::span<const std::byte> bytes) const;
  // Between two tensors that both have the shape, strides and element type of `layout`.
  void copy_strided(Queue& queue, const Address& to, const Address& from, const runtime::Operand& layout) const;
  // Copies one row of `rows` to the words that `places` name. The row is that of the turn in the cell `turn`.
  struct Rows {
    std::byte* words;
    const std::byte* places;
    const std::byte* rows;
    int64_t width;
    int64_t first_turn;
  };
  void spread_row(Queue& queue, const Rows& rows, const int64_t* turn) const;
  void do_nothing(Queue& queue) const;

 private:
  const Function& copy_;
  const Function& write_;
  const Function& copy_strided_;
  const Function& spread_row_;
};

}  // namespace ranvier::cuda
