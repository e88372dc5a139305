// Making tensors for tests, and comparing them.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace ranvier::test {

// The same seed gives the same numbers on every platform.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // Both ends are included.
  int64_t integer(int64_t low, int64_t high);
  double real(double low, double high);
  bool chance(double probability) { return real(0, 1) < probability; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, choices.size() - 1)];
  }

  Extents shape(int64_t rank, int64_t low, int64_t high);
  // Spread evenly from `low` to `high`: whole numbers, unless the type is a float. Bools are true half of the time.
  Tensor tensor(DType dtype, const Extents& shape, double low = -1, double high = 1);
  Tensor floats(const Extents& shape) { return tensor(DType::Float32, shape); }

 private:
  uint64_t next();

  uint64_t state_;
};

// Each value is cast to `dtype`.
Tensor tensor_of(DType dtype, const Extents& shape, const std::vector<double>& values);

// Floats agree where they differ by at most absolute + relative * |expected|, or are both NaN. Others must be equal.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

// Compares kinds, element types, shapes and elements.
testing::AssertionResult agree(const Datum& actual, const Datum& expected, Tolerance tolerance = {});

// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

}  // namespace ranvier::test
