#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "ranvier/ranvier.h"

// Expects `statement` to throw an Error whose message holds `words`.
#define EXPECT_REFUSED(statement, words) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<ranvier::Error>(testing::HasSubstr(words)))

namespace ranvier {

using Floats = std::vector<float>;

// One of those in tests/python/api_models.py.
inline std::string model_path(const std::string& name) { return MODELS "/" + name + ".onnx"; }

template <class T = float>
std::vector<T> elements_of(const Value& value) {
  return {value.elements<T>().begin(), value.elements<T>().end()};
}

inline std::vector<int64_t> shape_of(const Value& value) { return {value.shape().begin(), value.shape().end()}; }

inline Floats varied(size_t count, size_t seed = 0) {
  Floats values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<float>((i * 37 + seed * 11) % 101) / 50 - 1;
  return values;
}

}  // namespace ranvier
