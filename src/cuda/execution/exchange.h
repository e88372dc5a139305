// How the inputs of a run get to the card, and its results to where the caller wants them.
#pragma once

#include <deque>

#include "cuda/execution/frame.h"
#include "cuda/execution/kept_memory.h"

namespace ranvier::cuda {

// A run calls `take_inputs`, lays out the arena, calls `place`, runs its steps, and calls `give_results`.
class Exchange {
 public:
  explicit Exchange(Frame& frame);

  void take_inputs(std::span<const Datum> inputs);
  // Points the Input and Output blocks at the caller's device memory, or at the frame's own.
  void place(const runtime::Delivery& delivery);
  // Tells whether any result is on its way to the host.
  bool give_results(const runtime::Delivery& delivery);
  std::span<const Datum> results() const { return results_; }

  // These stand for the first two where there are shapes and no data.
  void take_shapes(std::span<const Datum> inputs);
  void place_own();
  // Makes room on the host for the results, as far as their sizes are known.
  void pin_results();

 private:
  struct Input {
    runtime::Memory* own;
    std::span<std::byte> borrowed;  // the caller's device memory, until it is copied
  };
  struct Result {
    runtime::Memory* own;
    std::byte* target = nullptr;  // the caller's device memory
    std::shared_ptr<KeptMemory> kept;
    KeptPool pool;
    std::shared_ptr<std::byte> pinned;
    size_t pinned_bytes = 0;
  };

  std::byte*& block_of(const plan::Place& place) { return frame_.block_of(place.view.buffer).data; }
  bool has_own_block(size_t result) const;
  size_t bytes_of(const plan::View& view) const { return byte_count(view.dtype, frame_.extents(view.shape)); }
  std::byte* own_memory(runtime::Memory& memory, size_t bytes);
  std::byte* pinned_memory(Result& result, size_t bytes);

  bool is_in_a_result(const std::byte* data) const;
  void copy_input(size_t index);
  void choose_target(size_t index, DType dtype, size_t bytes, const runtime::Delivery& delivery);
  bool may_write_in_place(const std::byte* target, size_t bytes) const;
  bool addresses_recur();
  bool give_result(size_t index, const runtime::Delivery& delivery);

  Frame& frame_;
  Queue& queue_;
  const plan::Plan& plan_;
  std::vector<Input> inputs_;
  std::vector<Result> outputs_;
  std::vector<Datum> results_;
  Ints addresses_;
  std::deque<Ints> known_addresses_;
};

}  // namespace ranvier::cuda
