#include "ir/rules/rule.h"

namespace ranvier::ir::rules {
namespace {

bool includes(Takes takes, DType dtype) {
  switch (takes) {
    case Takes::Float: return is_float(dtype);
    case Takes::Integer: return is_integer(dtype);
    case Takes::Real: return is_float(dtype) || is_integer(dtype);
    case Takes::IntegerOrBool: return is_integer(dtype) || dtype == DType::Bool;
    case Takes::RealOrBool: return is_float(dtype) || is_integer(dtype) || dtype == DType::Bool;
    case Takes::Any: break;
  }
  return dtype != DType::Undefined;
}

constexpr std::string_view kTakesNames[] = {
    "floats", "integers", "floats or integers", "integers or bool", "floats, integers or bool", "a known element type"};

// Constants go into the text at once, so that only the rest must be known when the check runs.
void show(Check& check, Dim size) {
  if (size.is_constant()) {
    check.message += std::to_string(size.constant());
  } else {
    check.message += "{}";
    check.values.push_back(size);
  }
}

void show(Check& check, const Shape& shape) {
  check.message += '[';
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis > 0) check.message += ", ";
    show(check, shape[axis]);
  }
  check.message += ']';
}

}  // namespace

void require(std::vector<Check>& checks, Dim condition, std::string_view message, ShownList shown) {
  if (proven(condition)) return;
  Check check{condition};
  for (const Shown& item : shown) {
    const size_t place = message.find("{}");
    check.message += message.substr(0, place);
    message.remove_prefix(place + 2);
    if (item.shape != nullptr) {
      show(check, *item.shape);
    } else {
      show(check, item.size);
    }
  }
  check.message += message;
  if (condition == 0) throw ShapeError(describe_failure(check, [](Dim size) { return ranvier::to_string(size); }));
  checks.push_back(std::move(check));
}

std::string_view Rule::name() const {
  const auto* map = node.op.get_if<Map>();
  return map != nullptr ? name_of(map->fn) : name_of(node.op.kind());
}

void Rule::input_count(size_t least, size_t most) const {
  const size_t count = node.inputs.size();
  if (count < least) fail("{} has {} inputs, and needs {}", name(), count, least);
  if (count > most) fail("{} has {} inputs, and takes no more than {}", name(), count, most);
}

const Value& Rule::tensor(size_t index, Takes takes, int least_rank) const {
  const Value& value = *node.inputs[index];
  if (!value.type.is_tensor()) fail("{} takes a tensor of known rank, but got {}", name(), to_string(value.type));
  if (!includes(takes, value.dtype())) {
    fail("{} takes {}, but got {}", name(), kTakesNames[static_cast<size_t>(takes)], name_of(value.dtype()));
  }
  if (value.rank() < least_rank) {
    fail<ShapeError>("{} takes a tensor of rank {} or more, but got {}", name(), least_rank, to_string(value.type));
  }
  return value;
}

const Value& Rule::tensor(size_t index, DType dtype, int least_rank) const {
  const Value& value = tensor(index, Takes::Any, least_rank);
  if (value.dtype() != dtype) {
    fail("input {} of {} must be {}, but is {}", index, name(), name_of(dtype), name_of(value.dtype()));
  }
  return value;
}

const Value& Rule::tensor_of_rank(size_t index, DType dtype, int rank) const {
  const Value& value = tensor(index, dtype);
  if (value.rank() != rank) {
    fail<ShapeError>("input {} of {} must have rank {}, but is {}", index, name(), rank, to_string(value.type));
  }
  return value;
}

const Value& Rule::indices(size_t index, int least_rank) const {
  const Value& value = tensor(index, Takes::Any, least_rank);
  if (value.dtype() != DType::Int32 && value.dtype() != DType::Int64) {
    fail("indices must be int32 or int64, but are {}", name_of(value.dtype()));
  }
  return value;
}

void Rule::scalar(const Value& value, DType dtype) const {
  if (!value.type.is_tensor() || value.dtype() != dtype) {
    fail("{} takes a scalar of type {}, but got {}", name(), name_of(dtype), to_string(value.type));
  }
  if (product(value.shape()) != 1) fail<ShapeError>("{} takes a scalar, but got {}", name(), to_string(value.type));
}

void Rule::axis(int64_t axis, int rank) const {
  if (axis < 0 || axis >= rank) fail<ShapeError>("axis {} is out of range for a tensor of rank {}", axis, rank);
}

void Rule::ascending_axes(const Ints& axes, int rank) const {
  for (size_t i = 0; i < axes.size(); ++i) {
    axis(axes[i], rank);
    if (i > 0 && axes[i] <= axes[i - 1]) {
      fail<ShapeError>("the axes {} must ascend, with none repeated", ranvier::to_string(IntSpan(axes)));
    }
  }
}

void Rule::length(std::string_view attribute, size_t length, size_t axes) const {
  if (length != axes) fail<ShapeError>("'{}' of {} has {} entries, for {} axes", attribute, name(), length, axes);
}

void Rule::padding(const Dims& before, const Dims& after, size_t axes) const {
  length("before", before.size(), axes);
  length("after", after.size(), axes);
  constexpr Range kPaddings{-(int64_t{1} << 56), int64_t{1} << 56};
  for (const Dim count : joined(before, after)) {
    if (count.is_constant() && !kPaddings.contains(count.constant()))
      fail<ShapeError>("a padding of {} is too large", count.constant());
  }
}

void Rule::require_sizes(const Shape& shape) {
  for (const Dim size : shape) {
    if (size.range().low < 0) require(less_equal(0, size), "the shape {} has a negative size", {shape});
  }
}

void Rule::require_unless_empty(const Shape& result_shape, Dim condition, std::string_view message, ShownList shown) {
  if (!proven(condition)) require(either(condition, equal(product(result_shape), 0)), message, shown);
}

Dim Rule::same(Dim a, Dim b, std::string_view message, ShownList shown) {
  if (a != b) require(equal(a, b), message, shown);
  return b.is_constant() ? b : a;
}

Shape joined(Shape a, const Shape& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

}  // namespace ranvier::ir::rules
