#include "tools/compare/side.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/numeric.h"
#include "engine/session.h"
#include "onnx/containers.h"
#include "reference/interpreter.h"
#include "tools/feed.h"

namespace ranvier::tools {
namespace {

Datum to_datum(const Value& value, StringPool& strings) {
  if (value.kind() == Value::Kind::Map)
    return Datum::list({to_datum(value.keys(), strings), to_datum(value.values(), strings)});
  if (value.kind() != Value::Kind::Tensor) {
    std::vector<Datum> items;
    for (const Value& item : value.items()) items.push_back(to_datum(item, strings));
    return Datum::list(std::move(items));
  }
  const Tensor tensor = Tensor::allocate(value.dtype(), IntSpan(value.shape().data(), value.shape().size()));
  if (value.dtype() != DType::String) {
    std::copy_n(static_cast<const std::byte*>(value.data()), value.bytes(), tensor.data);
    return tensor;
  }
  const auto* texts = static_cast<const std::string_view*>(value.data());
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.as<StringElement>()[i] = strings.intern(texts[i]);
  return tensor;
}

struct Guess {
  int64_t size;  // of each axis that varies
  bool integers_vary;
};

// Images need room to be halved a few times.
constexpr Guess kGuesses[] = {{3, true}, {1, false}, {64, false}, {224, false}};

Ints guess_shape(const Port& port, int64_t size) {
  Ints shape;
  for (const Port::Axis& axis : port.shape.value_or(std::vector<Port::Axis>(2))) {
    shape.push_back(axis.size.value_or(shape.empty() && size > 8 ? 1 : size));
  }
  return shape;
}

// Floats are from -1 to 1. Integers suit an index or a mask, and one that stands alone a count.
Tensor random_tensor(DType dtype, const Ints& shape, bool integers_vary, std::mt19937& random) {
  Tensor tensor = Tensor::zeros(dtype, shape);
  std::uniform_real_distribution<double> real(-1, 1);
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    if (is_float(dtype)) {
      set_element(tensor, i, real(random));
    } else if (dtype == DType::UInt8) {
      set_integer_element(tensor, i, static_cast<int64_t>(random() % 256));
    } else if (is_integer(dtype) || dtype == DType::Bool) {
      const bool is_count = count == 1 && dtype != DType::Bool;
      set_integer_element(tensor, i, !integers_vary ? 1 : is_count ? 2 : static_cast<int64_t>(random() % 2));
    }
  }
  return tensor;
}

Inputs make_inputs(const Graph& graph, const Sample& sample, Guess guess, unsigned seed) {
  Inputs inputs = sample.values;
  std::mt19937 random(seed);
  // Axes of one name are meant to agree.
  std::map<std::string, int64_t> named;
  for (const Port& port : graph.inputs) {
    Ints shape = sample.shapes.contains(port.name) ? sample.shapes.at(port.name) : Ints();
    if (inputs.contains(port.name))
      shape.assign(inputs[port.name].tensor().shape.begin(), inputs[port.name].tensor().shape.end());
    for (size_t i = 0; port.shape && i < std::min(shape.size(), port.shape->size()); ++i)
      named[(*port.shape)[i].name] = shape[i];
  }
  named.erase("");
  for (const Port& port : graph.inputs) {
    const bool is_sized = sample.shapes.contains(port.name);
    if (inputs.contains(port.name) || (!is_sized && (port.has_default || port.is_optional))) continue;
    Ints shape =
        is_sized ? sample.shapes.at(port.name) : guess_shape(port, guess.size + (guess.integers_vary ? seed % 3 : 0));
    for (size_t i = 0; !is_sized && port.shape && i < shape.size(); ++i) {
      const Port::Axis& axis = (*port.shape)[i];
      if (!axis.size && !axis.name.empty()) shape[i] = named.emplace(axis.name, shape[i]).first->second;
    }
    const Tensor tensor = random_tensor(port.dtype, shape, guess.integers_vary, random);
    inputs[port.name] = port.is_sequence ? Datum::list({tensor}) : Datum(tensor);
  }
  return inputs;
}

std::string position_of(int64_t index, const Extents& shape) {
  Ints position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis];
  return to_string(position);
}

std::optional<std::string> float_difference(const Tensor& found, const Tensor& expected, Tolerance tolerance) {
  const Tensor wide_found = converted(found, DType::Float64);
  const Tensor wide_expected = converted(expected, DType::Float64);
  const std::span a(wide_found.as<double>(), found.count());
  const std::span b(wide_expected.as<double>(), found.count());
  double largest = 1;
  for (const double each : b)
    largest = tolerance.scales && std::isfinite(each) ? std::max(largest, std::abs(each)) : largest;
  int64_t count = 0;
  int64_t worst = 0;
  double worst_error = -1;
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    const double error = std::isfinite(a[i]) && std::isfinite(b[i]) ? std::abs(a[i] - b[i]) : INFINITY;
    if (std::isfinite(error) && error <= tolerance.absolute * largest + tolerance.relative * std::abs(b[i])) continue;
    ++count;
    if (error > worst_error) std::tie(worst, worst_error) = std::pair(i, error);
  }
  if (count == 0) return std::nullopt;
  return fmt::format("{} of {} elements differ, most at {}: {:.7g} against {:.7g}", count, a.size(),
                     position_of(worst, found.shape), a[worst], b[worst]);
}

std::optional<std::string> exact_difference(const Tensor& found, const Tensor& expected) {
  const size_t size = size_of(found.dtype);
  for (int64_t i = 0, count = found.count(); i < count; ++i) {
    const std::byte* a = found.data + i * size;
    const bool is_same = found.dtype == DType::String
                             ? text_of(found.as<StringElement>()[i]) == text_of(expected.as<StringElement>()[i])
                             : std::equal(a, a + size, expected.data + i * size);
    if (is_same) continue;
    const std::string place = "elements differ, first at " + position_of(i, found.shape);
    if (!is_integer(found.dtype) && found.dtype != DType::Bool) return place;
    return fmt::format("{}: {} against {}", place, element_as_integer(found, i), element_as_integer(expected, i));
  }
  return std::nullopt;
}

}  // namespace

Side engine_side(detail::Settings settings, std::optional<double> timeout) {
  return [settings = std::move(settings), timeout, strings = std::make_shared<StringPool>()](const Document& document) {
    const auto session = std::make_shared<detail::Session>(std::make_shared<detail::Core>(document.model(), settings));
    session->set_timeout(timeout);
    return [session, strings](const Inputs& inputs) {
      Feed feed;
      for (const auto& [name, value] : inputs) feed.set(name, value);
      Outputs outputs;
      for (const Value& value : session->run(feed.inputs())) outputs.push_back(to_datum(value, *strings));
      return outputs;
    };
  };
}

Side interpreter_side() {
  return [pools = std::make_shared<std::vector<std::shared_ptr<StringPool>>>()](const Document& document) {
    return [&document, pools, module = std::shared_ptr<ir::Module>()](const Inputs& inputs) mutable {
      onnx::ImportOptions options;
      std::vector<Datum> arguments;
      for (const Port& port : document.graph().inputs) {
        const auto given = inputs.find(port.name);
        if (given == inputs.end() && port.has_default) continue;
        if (given == inputs.end() && !port.is_optional) fail("input '{}' is missing", port.name);
        options.overridden.insert(port.name);
        arguments.push_back(given == inputs.end() ? onnx::empty_optional() : given->second);
      }
      if (!module) {
        module = std::make_shared<ir::Module>(onnx::import_model(document.model(), options));
        pools->push_back(module->strings);
      }
      Outputs outputs = reference::interpret(*module, arguments);
      std::ranges::replace_if(outputs, onnx::is_empty_optional, Datum::list({}));
      return outputs;
    };
  };
}

std::pair<Inputs, Outputs> run_on_sample(const Run& run, const Graph& graph, const Sample& sample, unsigned seed) {
  for (const auto& [name, shape] : sample.shapes) {
    if (!find_port(graph.inputs, name))
      fail("the model has no input '{}'; its inputs are {}", name, list_names(graph.inputs));
  }
  std::exception_ptr first_error;
  Inputs last;
  for (const Guess guess : kGuesses) {
    Inputs inputs = make_inputs(graph, sample, guess, seed);
    const auto is_same = [](const auto& a, const auto& b) { return !difference(a.second, b.second, {}); };
    if (first_error && std::ranges::equal(inputs, last, is_same)) continue;
    try {
      Outputs outputs = run(inputs);
      return {std::move(inputs), std::move(outputs)};
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
    }
    last = std::move(inputs);
  }
  std::rethrow_exception(first_error);
}

std::optional<std::string> difference(const Datum& found, const Datum& expected, const Tolerance& tolerance) {
  if (found.is_list() != expected.is_list()) return "one is a tensor, and the other is not";
  if (found.items().size() != expected.items().size()) {
    return fmt::format("it has {} items against {}", found.items().size(), expected.items().size());
  }
  for (size_t i = 0; i < found.items().size(); ++i) {
    const auto within = difference(found.items()[i], expected.items()[i], tolerance);
    if (within) return fmt::format("in item {}, {}", i, *within);
  }
  if (found.is_list()) return std::nullopt;
  const Tensor& a = found.tensor();
  const Tensor& b = expected.tensor();
  if (a.dtype != b.dtype || a.shape != b.shape) {
    return fmt::format("it is {}{} against {}{}", name_of(a.dtype), to_string(a.shape), name_of(b.dtype),
                       to_string(b.shape));
  }
  return is_float(a.dtype) ? float_difference(a, b, tolerance) : exact_difference(a, b);
}

Finiteness finiteness_of(const Datum& value) {
  Finiteness worst = Finiteness::Finite;
  for (const Datum& item : value.items()) worst = std::max(worst, finiteness_of(item));
  if (value.is_list() || !is_float(value.tensor().dtype)) return worst;
  const Tensor wide = converted(value.tensor(), DType::Float64);
  for (const double each : std::span(wide.as<double>(), wide.count())) {
    if (std::isnan(each)) return Finiteness::NotANumber;
    if (std::isinf(each)) worst = Finiteness::Infinite;
  }
  return worst;
}

}  // namespace ranvier::tools
