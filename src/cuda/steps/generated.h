// Asking for the kernels of src/cuda/kernels, and launching them.
#pragma once

#include <bit>
#include <string>
#include <utility>

#include "base/dtype.h"
#include "cuda/kernels/arguments.h"
#include "cuda/step.h"

namespace ranvier::cuda {

// An element type as numbers.cuh names it.
std::string_view type_name(DType dtype);

// The elements in a pack, as kernels::kPackWidth.
inline int64_t pack_width(DType dtype) { return size_of(dtype) == 1 ? 8 : kernels::kPackBytes / size_of(dtype); }

// The generated part of a kernel. Nothing from a model but numbers may go into it.
struct KernelText {
  std::string_view file;       // in src/cuda/kernels
  std::string_view name;       // for profilers
  std::string_view arguments;  // the type of the parameter, which is `a`
  std::string body;
  int most_threads = kernels::kThreads;
  std::string_view preamble = {};
};
const Function& generate(const Workshop& workshop, const KernelText& text);

// The kernel that only calls the function of its own name, with these template arguments.
const Function& instantiate(const Workshop& workshop, std::string_view file, std::string_view name,
                            std::string_view arguments, const std::string& template_arguments = {},
                            int most_threads = kernels::kThreads);

Grid grid_of(int64_t blocks, int64_t threads = kernels::kThreads, int64_t second_dimension = 1);
// A thread for each of `count`.
inline Grid threads_for(int64_t count) { return grid_of(divide_up(count, kernels::kThreads)); }

template <class Parameter>
void launch_kernel(Enqueuer& enqueuer, const Function& function, const Grid& grid, const Parameter& parameter) {
  const auto words = std::bit_cast<std::array<int64_t, sizeof(Parameter) / sizeof(int64_t)>>(parameter);
  Arguments arguments;
  enqueuer.launch(function, grid, arguments.integers(words));
}

inline kernels::Pointer pointer_to(const Address& address) { return std::bit_cast<kernels::Pointer>(address); }
inline kernels::Pointer input_of(const Launch& launch, size_t index) {
  return pointer_to(launch.address(launch.inputs[index]));
}
inline kernels::Pointer output_of(const Launch& launch, size_t index = 0) {
  return pointer_to(launch.address(launch.outputs[index]));
}
inline kernels::Fault fault_of(Enqueuer& enqueuer) { return std::bit_cast<kernels::Fault>(enqueuer.fault_sink()); }

// Parts of a step's scratch memory, each aligned for anything.
class ScratchLayout {
 public:
  // Gives its offset.
  size_t add(size_t bytes) { return std::exchange(bytes_, bytes_ + round_up(bytes, 256)); }
  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

// The least power of two that is at least `value`.
inline int64_t power_of_two_above(int64_t value) { return std::bit_ceil<uint64_t>(value); }

// About as many threads as it takes to keep the memory busy.
inline int64_t busy_threads(const Workshop& workshop) { return int64_t{1024} * workshop.hardware().multiprocessors; }

}  // namespace ranvier::cuda
