// The parts of a kernel that runs a whole recurrent loop, with a block for each sequence of the batch.
// The state lives in shared memory and the weights in registers, so a turn costs no launch and few trips to memory.
#pragma once

#include "block.cuh"
#include "formula.cuh"

namespace ranvier::cuda::kernels {

// One sequence's part of a tensor.
template <class T, int kCount>
struct alignas(kPackBytes) Local {
  DEVICE void load(const char* whole) {
    for (int i = threadIdx.x; i < kCount; i += blockDim.x) {
      at[i] = reinterpret_cast<const T*>(whole)[static_cast<i64>(blockIdx.x) * kCount + i];
    }
  }

  DEVICE void store(char* whole) const {
    for (int i = threadIdx.x; i < kCount; i += blockDim.x) {
      reinterpret_cast<T*>(whole)[static_cast<i64>(blockIdx.x) * kCount + i] = at[i];
    }
  }

  T at[kCount];
};

// A matrix of [kDepth, kColumns], of which kParts adjacent threads share a column in chunks of four rows. Each holds
// its first kHeld chunks in registers, and reads the others on every turn.
// It is packed as [chunk of a thread, thread, 4], and a bias for each column follows.
template <int kDepth, int kColumns, int kParts, int kHeld>
class Weights {
 public:
  DEVICE explicit Weights(const char* packed)
      : own_(reinterpret_cast<const Chunk*>(packed) + min_of<int>(threadIdx.x, kUsers - 1)) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) held_[i] = own_[i * kUsers];
    const float* biases = reinterpret_cast<const float*>(packed) + kChunks * kUsers * 4;
    bias_ = biases[min_of<int>(threadIdx.x / kParts, kColumns - 1)];
  }

  // This thread's column of `row` times the matrix, with its bias. All threads call it.
  template <bool kIsAligned, class T>
  DEVICE float multiply(const T* row) const {
    float sums[4] = {};
    // By value, the chunk is one load and not four.
    const auto add = [&](int chunk, Chunk weights) {
      const int first = (chunk * kParts + threadIdx.x % kParts) * 4;
      Pack<T, 4> x;
      if (kIsAligned && (kDepth % (4 * kParts) == 0 || chunk + 1 < kChunks)) {
        x = load_aligned<4>(row + first);
      } else {
        x = pack_of<T, 4>([&](int i) { return first + i < kDepth ? row[first + i] : T{}; });
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] += widen(x.at[i]) * weights.at[i];
    };
    if (threadIdx.x < kUsers) {
#pragma unroll
      for (int i = 0; i < kHeld; ++i) add(i, held_[i]);
#pragma unroll 4
      for (int i = kHeld; i < kChunks; ++i) add(i, own_[i * kUsers]);
    }
    return across_warp((sums[0] + sums[1]) + (sums[2] + sums[3]), kParts, Sum()) + bias_;
  }

 private:
  using Chunk = Pack<float, 4>;
  static constexpr int kUsers = kColumns * kParts;
  static constexpr int kChunks = (kDepth + 4 * kParts - 1) / (4 * kParts);

  const Chunk* own_;
  Chunk held_[kHeld > 0 ? kHeld : 1];
  float bias_;
};

}  // namespace ranvier::cuda::kernels
