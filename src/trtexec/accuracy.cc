#include "trtexec/accuracy.h"

#include <cmath>

#include "base/numeric.h"
#include "trtexec/bindings.h"
#include "trtexec/log.h"
#include "trtexec/text.h"

namespace ranvier::trtexec {
namespace {

// Both are float64. A NaN on one side alone gives NaN, or for L0 counts as a miss.
double error_of(const Accuracy& accuracy, const Tensor& found, const Tensor& expected) {
  const int64_t count = found.count();
  double misses = 0;
  double sum = 0;
  double squares = 0;
  double largest = 0;
  std::array<double, 3> products{};
  for (int64_t i = 0; i < count; ++i) {
    const double a = found.as<double>()[i];
    const double b = expected.as<double>()[i];
    if (!std::isfinite(a) && (a == b || (std::isnan(a) && std::isnan(b)))) continue;
    const double error = std::abs(a - b);
    misses += std::isfinite(error) && error <= accuracy.absolute + accuracy.relative * std::abs(b) ? 0 : 1;
    sum += error;
    squares += error * error;
    if (error > largest || std::isnan(error)) largest = error;
    products = {products[0] + a * b, products[1] + a * a, products[2] + b * b};
  }
  if (sum == 0) return 0;
  switch (accuracy.measure) {
    case Accuracy::Measure::L0: return misses / count;
    case Accuracy::Measure::L1: return sum / count;
    case Accuracy::Measure::L2: return squares / count;
    case Accuracy::Measure::LInf: return largest;
    case Accuracy::Measure::Cos: break;
  }
  return 1 - products[0] / std::sqrt(products[1] * products[2]);
}

}  // namespace

void check_accuracy(const Accuracy& accuracy, const Flags& pair, const std::vector<Port>& ports,
                    const Outputs& outputs) {
  pair.read("loadRefOutputs", "", [&](const std::string& text) {
    const Entries entries = to_entries(text);
    const std::vector<const std::string*> files = match(entries, ports, "output");
    for (size_t i = 0; i < ports.size(); ++i) {
      if (files[i] == nullptr) continue;
      const Value& output = outputs[i];
      if (output.kind() != Value::Kind::Tensor) fail("output '{}' is not a tensor", ports[i].name());
      const Tensor expected = read_raw(*files[i], output.dtype(), {output.shape().begin(), output.shape().end()});
      const double error = error_of(accuracy, as_doubles(output), converted(expected, DType::Float64));
      const std::string result = fmt::format("output '{}' has an {} error of {:g}", ports[i].name(),
                                             Accuracy::kNames[static_cast<size_t>(accuracy.measure)], error);
      if (!(error <= accuracy.threshold)) fail("{}, above the threshold of {:g}", result, accuracy.threshold);
      info("Accuracy check passed: {}", result);
    }
  });
}

}  // namespace ranvier::trtexec
