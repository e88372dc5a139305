// The operations whose plain algorithm is also the fast one, so that a device on the host can call it directly.
// None touches the heap. Operands satisfy the operation's type rule, and an output overlaps no input.
#pragma once

#include <span>

#include "ir/ops.h"

namespace ranvier::reference {

// A dense tensor that belongs to someone else.
struct View {
  View(DType element_type, IntSpan sizes, std::byte* bytes) : dtype(element_type), shape(sizes), data(bytes) {}
  View(const Tensor& tensor) : View(tensor.dtype, tensor.shape, tensor.data) {}

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }

  DType dtype;
  IntSpan shape;
  std::byte* data;
};

// ---- These take any element type.

[[noreturn]] void refuse_index(int64_t index, int64_t size);

// The position on an axis of `size` that element `at` of int32 or int64 indices stands for.
inline int64_t position_of(const View& indices, int64_t at, int64_t size) {
  const int64_t index = indices.dtype == DType::Int64 ? indices.as<int64_t>()[at] : indices.as<int32_t>()[at];
  if (index < -size || index >= size) refuse_index(index, size);
  return index < 0 ? index + size : index;
}

void pad(ir::PadMode mode, IntSpan before, const View& x, const std::byte* fill, const View& result);
void gather_elements(const ir::GatherElements& op, const View& x, const View& indices, const View& result);
void gather_nd(const ir::GatherNd& op, const View& x, const View& indices, const View& result);
void scatter(const ir::ScatterElements& op, const View& x, const View& indices, const View& updates,
             const View& result);
void scatter(const ir::ScatterNd& op, const View& x, const View& indices, const View& updates, const View& result);

int64_t count_true(const View& x);
void find_true(const View& x, int64_t* positions);

// ---- These take the types that C++ computes in: float32, float64, int32, int64 and uint64.

bool is_computed_directly(DType dtype);

void reduce(const ir::Reduce& op, const View& x, const View& result);
void arg_reduce(const ir::ArgReduce& op, const View& x, const View& result);
void cumulate(const ir::Cumulate& op, const View& x, const View& result);

// Scratch memory is aligned to 16 bytes.
size_t top_k_scratch_bytes(const ir::TopK& op, IntSpan shape);
void top_k(const ir::TopK& op, const View& x, const View& values, const View& positions, std::byte* scratch);

// ---- These take float32, and GridSample float64 too.

struct Suppression {
  int64_t limit = 0;
  float overlap_threshold = 0;
  float score_threshold = 0;
};

size_t suppression_scratch_bytes(IntSpan scores_shape);
// Gives the places in `scores` of the boxes that are kept. They lie in `scratch`.
std::span<const int64_t> suppress_boxes(const ir::SuppressBoxes& op, const View& boxes, const View& scores,
                                        const Suppression& suppression, std::byte* scratch);
// Writes (batch, class, box) for each of those places.
void write_kept_boxes(std::span<const int64_t> places, IntSpan scores_shape, int64_t* result);

// Computes the points from `begin` up to `end`, counted through all batches. All three have one element type.
void grid_sample(const ir::GridSample& op, const View& x, const View& grid, const View& result, int64_t begin,
                 int64_t end);

}  // namespace ranvier::reference
