#pragma once

#include <gmock/gmock.h>

#include "cuda/library.h"
#include "cuda/on_gpu.h"
#include "support/graphs.h"

namespace ranvier::test {

inline int64_t count_in_double(const char* name) {
  return reinterpret_cast<int64_t (*)(const char*)>(
      cuda::library(cuda::Component::Driver).require("ranvier_double_get"))(name);
}

// Changes a setting of the double while it lives.
class DoubleSetting {
 public:
  DoubleSetting(const char* name, int64_t value, int64_t usual) : name_(name), usual_(usual) { set(value); }
  DoubleSetting(const DoubleSetting&) = delete;
  DoubleSetting& operator=(const DoubleSetting&) = delete;
  ~DoubleSetting() { set(usual_); }

 private:
  void set(int64_t value) const {
    reinterpret_cast<void (*)(const char*, int64_t)>(
        cuda::library(cuda::Component::Driver).require("ranvier_double_set"))(name_, value);
  }

  const char* name_;
  int64_t usual_;
};

// What the driver is asked to do.
struct Traffic {
  int64_t graphs = 0;
  int64_t kernels = 0;  // outside graphs
  int64_t waits = 0;
  int64_t allocations = 0;
  int64_t instantiations = 0;

  bool operator==(const Traffic& other) const = default;

  static Traffic of(const std::function<void()>& work) {
    const Traffic before = so_far();
    work();
    const Traffic after = so_far();
    return {after.graphs - before.graphs, after.kernels - before.kernels, after.waits - before.waits,
            after.allocations - before.allocations, after.instantiations - before.instantiations};
  }

  static Traffic so_far() {
    return {count_in_double("graph launches"), count_in_double("kernel launches"), count_in_double("waits"),
            count_in_double("allocations"), count_in_double("instantiations")};
  }

  friend std::ostream& operator<<(std::ostream& out, const Traffic& traffic) {
    return out << traffic.graphs << " graphs, " << traffic.kernels << " kernels, " << traffic.waits << " waits, "
               << traffic.allocations << " allocations, " << traffic.instantiations << " instantiations";
  }
};

inline constexpr Traffic kOneGraph{.graphs = 1, .waits = 1};

// Of a run whose shapes have come before.
inline Traffic settled_traffic(GpuProgram& program, const Data& inputs) {
  for (int i = 0; i < 4; ++i) program.run(inputs);
  return Traffic::of([&] { program.run(inputs); });
}

inline GpuProgram on_gpu(const BuildFunction& build, const std::vector<ir::Type>& types,
                         const GpuOptions& options = {}) {
  return GpuProgram(build_module(build, types), options);
}

inline Tensor floats_of(const std::vector<double>& values) {
  return tensor_of(DType::Float32, {std::ssize(values)}, values);
}

// Whether the sum of a vector is.
inline ir::Value* is_below(Builder& b, ir::Value* x, double bound) {
  return b.map(ir::Fn::Less, {b.reshape(b.reduce(ir::Reduction::Sum, x, {0}), {}), number(b, bound)});
}

}  // namespace ranvier::test
