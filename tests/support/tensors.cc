#include "support/tensors.h"

#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/numeric.h"
#include "base/strings.h"
#include "reference/datum_types.h"

namespace ranvier::test {
namespace {

// Says how element `i` differs, or nothing where it agrees.
std::string difference(const Tensor& actual, const Tensor& expected, int64_t i, Tolerance tolerance) {
  const auto differ = [](const auto& a, const auto& b) { return a == b ? "" : fmt::format("is {}, not {}", a, b); };
  if (actual.dtype == DType::String) {
    return differ(text_of(actual.as<StringElement>()[i]), text_of(expected.as<StringElement>()[i]));
  }
  if (is_integer(actual.dtype) || actual.dtype == DType::Bool) {
    return differ(element_as_integer(actual, i), element_as_integer(expected, i));
  }
  if (!is_float(actual.dtype)) {
    const size_t size = size_of(actual.dtype);
    return std::memcmp(actual.data + i * size, expected.data + i * size, size) == 0 ? "" : "differs";
  }
  const double a = element_as_double(actual, i);
  const double b = element_as_double(expected, i);
  const bool is_close = std::isfinite(b) && std::abs(a - b) <= tolerance.absolute + tolerance.relative * std::abs(b);
  return is_close || (std::isnan(a) && std::isnan(b)) ? "" : differ(a, b);
}

}  // namespace

// SplitMix64.
uint64_t Random::next() {
  uint64_t bits = state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

int64_t Random::integer(int64_t low, int64_t high) { return low + static_cast<int64_t>(next() % (high - low + 1)); }
double Random::real(double low, double high) {
  return low + (high - low) * static_cast<double>(next() >> 11) * 0x1p-53;
}

Extents Random::shape(int64_t rank, int64_t low, int64_t high) {
  Extents result;
  for (int64_t axis = 0; axis < rank; ++axis) result.push_back(integer(low, high));
  return result;
}

Tensor Random::tensor(DType dtype, const Extents& shape, double low, double high) {
  const bool is_bool = dtype == DType::Bool;
  const Tensor wide = Tensor::allocate(is_float(dtype) ? DType::Float64 : DType::Int64, shape);
  for (int64_t i = 0, count = wide.count(); i < count; ++i) {
    if (wide.dtype == DType::Float64) {
      wide.as<double>()[i] = real(low, high);
    } else {
      wide.as<int64_t>()[i] = is_bool ? integer(0, 1) : integer(static_cast<int64_t>(low), static_cast<int64_t>(high));
    }
  }
  return converted(wide, dtype);
}

Tensor tensor_of(DType dtype, const Extents& shape, const std::vector<double>& values) {
  if (element_count(shape) != values.size()) fail("{} values do not fill {}", values.size(), to_string(shape));
  return converted(Tensor::of(shape, values), dtype);
}

testing::AssertionResult agree(const Datum& actual, const Datum& expected, Tolerance tolerance) {
  const Tensor& a = actual.tensor();
  const Tensor& b = expected.tensor();
  if (actual.is_list() != expected.is_list() || actual.items().size() != expected.items().size() ||
      (!actual.is_list() && (a.dtype != b.dtype || a.shape != b.shape))) {
    return testing::AssertionFailure() << "got " << reference::describe(actual) << ", not "
                                       << reference::describe(expected);
  }
  for (size_t i = 0; i < actual.items().size(); ++i) {
    testing::AssertionResult item = agree(actual.items()[i], expected.items()[i], tolerance);
    if (!item) return item << ", in item " << i;
  }
  for (int64_t i = 0, count = actual.is_list() ? 0 : a.count(); i < count; ++i) {
    const std::string how = difference(a, b, i, tolerance);
    if (!how.empty())
      return testing::AssertionFailure() << "element " << i << " of " << reference::describe(actual) << " " << how;
  }
  return testing::AssertionSuccess();
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace ranvier::test
