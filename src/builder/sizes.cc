// Follows small tensors of whole numbers element by element, so that shape arithmetic leaves no kernel behind.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/numeric.h"
#include "builder/rules.h"
#include "builder/state.h"
#include "reference/interpreter.h"
#include "shape/expr.h"

namespace ranvier {
namespace {

using namespace ir;

// Enough for the pads of a tensor of the highest rank, twice over.
constexpr int64_t kTrackedElements = 4 * kMaxRank;

// The whole numbers that a type holds exactly, for the types that are tracked.
std::optional<Range> exact_range(DType dtype) {
  switch (dtype) {
    case DType::Bool: return Range{0, 1};
    case DType::Int32: return Range{INT32_MIN, INT32_MAX};
    case DType::Int64: return Range{};
    case DType::Float32: return Range{-(int64_t{1} << 24), int64_t{1} << 24};
    case DType::Float64: return Range{-(int64_t{1} << 53), int64_t{1} << 53};
    default: return std::nullopt;
  }
}

std::optional<Ints> tracked_shape(const Type& type) {
  if (!type.is_tensor() || !exact_range(type.dtype)) return std::nullopt;
  std::optional<Ints> shape = constants_of(type.shape);
  const auto is_small = [](int64_t size) { return size <= kTrackedElements; };
  if (!shape || !std::ranges::all_of(*shape, is_small)) return std::nullopt;
  const double count = std::accumulate(shape->begin(), shape->end(), 1.0, std::multiplies<>());
  return count <= kTrackedElements ? shape : std::nullopt;
}

void require_exact(Builder& b, const Dims& values, DType dtype) {
  const Range range = exact_range(dtype).value_or(Range{});
  const std::string message = fmt::format("the size or counter {{}} is too large to pass through {}", name_of(dtype));
  for (const Dim value : values) {
    b.require(less_equal(value, range.high), message, {value});
    b.require(less_equal(range.low, value), message, {value});
  }
}

// A count of elements outgrows int32 and float32 in ordinary use, so it gets their real wrapping and rounding.
bool is_element_count(Dim dim) {
  if (is_kind(dim, Expr::Kind::Sum)) return std::ranges::any_of(dim.expr()->operands, is_element_count);
  return is_kind(dim, Expr::Kind::Product) && dim.range().high > kSizeRange.high;
}

// Where each element of a movement's result comes from, found by moving positions with the reference kernel.
std::optional<Dims> move_elements(const Node& node, const Type& type, const std::vector<Dims>& elements, size_t moved) {
  if (!constants_of(node.op.dims())) return std::nullopt;
  Node probe(node.op);
  Graph holder;
  std::vector<Datum> inputs;
  Dims pool;
  for (size_t i = 0; i < elements.size(); ++i) {
    Ints values(elements[i].size());
    if (i < moved) {
      std::iota(values.begin(), values.end(), static_cast<int64_t>(pool.size()));
      pool.insert(pool.end(), elements[i].begin(), elements[i].end());
    } else if (const std::optional<Ints> indices = constants_of(elements[i])) {
      values = *indices;
    } else {
      return std::nullopt;
    }
    inputs.emplace_back(Tensor::of(constants_of(node.inputs[i]->shape()).value_or(Ints{}), values));
    probe.inputs.push_back(holder.add_parameter(Type::tensor(DType::Int64, node.inputs[i]->shape())));
  }
  probe.add_output(Type::tensor(DType::Int64, type.shape));
  try {
    StringPool no_strings;
    const Tensor positions = reference::evaluate(probe, inputs, no_strings)[0].tensor();
    Dims result;
    for (int64_t i = 0; i < positions.count(); ++i) result.push_back(pool[positions.as<int64_t>()[i]]);
    return result;
  } catch (const Error&) {
    return std::nullopt;  // an index out of range fails when it is reached
  }
}

std::optional<Dim> apply(const Map& map, DType operand, const Dims& x) {
  const bool logical = operand == DType::Bool;
  switch (map.fn) {
    case Fn::Cast: return map.to == DType::Bool ? negate(equal(x[0], 0)) : x[0];
    case Fn::Equal: return equal(x[0], x[1]);
    case Fn::Less: return less(x[0], x[1]);
    case Fn::LessEqual: return less_equal(x[0], x[1]);
    case Fn::Min: return min(x[0], x[1]);
    case Fn::Max: return max(x[0], x[1]);
    case Fn::Clip: return clamp(x[0], x[1], x[2]);
    case Fn::Select: return select(x[0], x[1], x[2]);
    case Fn::Not: return logical ? std::optional(negate(x[0])) : std::nullopt;
    case Fn::And: return logical ? std::optional(both(x[0], x[1])) : std::nullopt;
    case Fn::Or: return logical ? std::optional(either(x[0], x[1])) : std::nullopt;
    case Fn::Xor: return logical ? std::optional(negate(equal(x[0], x[1]))) : std::nullopt;
    default: break;
  }
  if (!is_integer(operand)) return std::nullopt;
  const bool natural = std::ranges::all_of(x, [](Dim dim) { return dim.range().low >= 0; });
  switch (map.fn) {
    case Fn::Add: return x[0] + x[1];
    case Fn::Sub: return x[0] - x[1];
    case Fn::Mul: return x[0] * x[1];
    case Fn::Neg: return -x[0];
    case Fn::Abs: return max(x[0], -x[0]);
    case Fn::Relu: return max(x[0], 0);
    case Fn::Div:
      // A divisor of 0 gives 0, even where it cancels.
      if (natural) return select(equal(x[1], 0), 0, floor_div(x[0], x[1]));
      if (x[1].range().low <= 0) return std::nullopt;
      return select(less(x[0], 0), ceil_div(x[0], x[1]), floor_div(x[0], x[1]));
    case Fn::Mod: return x[1].range().contains(0) ? std::nullopt : std::optional(floor_mod(x[0], x[1]));
    case Fn::Rem: return natural && x[1].range().low > 0 ? std::optional(floor_mod(x[0], x[1])) : std::nullopt;
    default: return std::nullopt;
  }
}

// The element of an operand of `shape` that broadcasts to element `index` of `result`.
size_t broadcast_position(int64_t index, const Ints& result, const Shape& shape) {
  int64_t position = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back].constant();
    position += index % result[result.size() - back] % size * stride;
    index /= result[result.size() - back];
    stride *= size;
  }
  return position;
}

std::optional<Dims> map_elements(const Node& node, const Ints& shape, const std::vector<Dims>& elements) {
  Dims result;
  for (int64_t index = 0; index < element_count(shape); ++index) {
    Dims operands;
    for (size_t i = 0; i < elements.size(); ++i) {
      operands.push_back(elements[i][broadcast_position(index, shape, node.inputs[i]->shape())]);
    }
    const std::optional<Dim> value = apply(node.op.as<Map>(), node.inputs.back()->dtype(), operands);
    if (!value) return std::nullopt;
    result.push_back(*value);
  }
  return result;
}

std::optional<Dims> reduce_elements(const Node& node, const Ints& shape, const Dims& elements) {
  if (element_count(shape) != 1 || elements.empty() || !is_integer(node.inputs[0]->dtype())) return std::nullopt;
  const auto fold = [&](Dim (*combine)(Dim, Dim)) {
    return Dims{std::accumulate(elements.begin() + 1, elements.end(), elements[0], combine)};
  };
  switch (node.op.as<Reduce>().reduction) {
    case Reduction::Sum: return fold(operator+);
    case Reduction::Product: return fold(operator*);
    case Reduction::Min: return fold(min);
    case Reduction::Max: return fold(max);
    default: return std::nullopt;
  }
}

std::optional<Dims> compute_elements(const Node& node, const Type& type, const Ints& shape,
                                     const std::vector<Dims>& elements) {
  switch (node.op.kind()) {
    case OpKind::Map: return map_elements(node, shape, elements);
    case OpKind::Reduce: return reduce_elements(node, shape, elements[0]);
    case OpKind::Reshape: return elements[0].size() == element_count(shape) ? std::optional(elements[0]) : std::nullopt;
    case OpKind::Transpose:
    case OpKind::Broadcast:
    case OpKind::Slice:
    case OpKind::Concat:
    case OpKind::Pad: return move_elements(node, type, elements, elements.size());
    case OpKind::Gather:
    case OpKind::GatherElements: return move_elements(node, type, elements, 1);
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Dims> known_elements(const Value* value) {
  if (const Sizes* sizes = made_by<Sizes>(value)) return sizes->values;
  const Constant* constant = made_by<Constant>(value);
  if (constant == nullptr || !tracked_shape(value->type)) return std::nullopt;
  const auto limit = static_cast<double>(exact_range(value->dtype()).value_or(Range{}).high);
  Dims elements;
  for (int64_t i = 0; i < constant->value.count(); ++i) {
    if (is_float(value->dtype())) {
      const double number = element_as_double(constant->value, i);
      const bool negative_zero = number == 0 && std::signbit(number);
      if (number != std::floor(number) || std::abs(number) > limit || negative_zero) return std::nullopt;
    }
    elements.emplace_back(element_as_integer(constant->value, i));
  }
  return elements;
}

std::optional<double> uniform_value(const Value* value) {
  if (made_by<Broadcast>(value) || made_by<Reshape>(value)) return uniform_value(value->node->inputs[0]);
  const Constant* constant = made_by<Constant>(value);
  const bool numeric = is_float(value->dtype()) || is_integer(value->dtype()) || value->dtype() == DType::Bool;
  if (constant == nullptr || !numeric || constant->value.count() == 0) return std::nullopt;
  const Tensor& tensor = constant->value;
  const size_t size = size_of(tensor.dtype);
  if (!std::equal(tensor.data + size, tensor.data + tensor.bytes(), tensor.data)) return std::nullopt;
  return element_as_double(tensor, 0);
}

Value* track_sizes(Builder& b, const Node& node, const Type& type) {
  if (std::ranges::none_of(node.inputs, made_by<Sizes>)) return nullptr;
  const std::optional<Ints> shape = tracked_shape(type);
  if (!shape) return nullptr;
  std::vector<Dims> elements;
  for (const Value* input : node.inputs) {
    std::optional<Dims> known = known_elements(input);
    if (!known) return nullptr;
    elements.push_back(std::move(*known));
  }
  const std::optional<Dims> result = compute_elements(node, type, *shape, elements);
  if (!result) return nullptr;

  // A float tensor of sizes rounds as it should by itself. Only computing on what it holds needs it to be exact.
  const bool computes = node.op.is<Map>() || node.op.is<Reduce>();
  const DType operand = node.inputs.back()->dtype();
  const auto may_not_fit = [](const Dims& values, DType dtype) {
    const Range range = exact_range(dtype).value_or(Range{});
    return std::ranges::any_of(
        values, [&](Dim dim) { return !range.contains(dim.range()) && (dim.is_constant() || is_element_count(dim)); });
  };
  if (computes && type.dtype == DType::Int32 && may_not_fit(*result, type.dtype)) return nullptr;
  if (computes && is_float(operand)) {
    if (std::ranges::any_of(elements, [&](const Dims& values) { return may_not_fit(values, operand); })) return nullptr;
    for (const Dims& values : elements) require_exact(b, values, operand);
  }
  if (computes && type.dtype == DType::Int32) require_exact(b, *result, type.dtype);
  return b.add(Sizes{type.dtype, *shape, *result}, {});
}

Dims Builder::read_sizes(Value* value, Range range) {
  const std::optional<Ints> shape = constants_of(value->shape());
  if (!value->type.is_tensor() || !shape) {
    fail<ShapeError>("the number of sizes in a tensor of type {} is not known", to_string(value->type));
  }
  value = cast(value, DType::Int64);
  std::optional<Dims> known = known_elements(value);
  if (const std::optional<Tensor> tensor = known ? std::nullopt : contents(value)) {
    known = to_dims({tensor->as<int64_t>(), static_cast<size_t>(tensor->count())});
  }
  if (known) return *known;

  // Sizes that are known stay known when they are joined with others that are not.
  const Node* widening = mapped_by(value, Fn::Cast);
  const Value* source = widening ? widening->inputs[0] : value;
  if (made_by<Reshape>(source) && constants_of(source->node->inputs[0]->shape())) {
    return read_sizes(source->node->inputs[0], range);
  }
  if (const Concat* concat = made_by<Concat>(source); concat && concat->axis == 0) {
    const auto has_constant_shape = [](const Value* part) { return constants_of(part->shape()).has_value(); };
    if (std::ranges::all_of(source->node->inputs, has_constant_shape)) {
      Dims joined;
      for (Value* part : source->node->inputs) std::ranges::copy(read_sizes(part, range), std::back_inserter(joined));
      return joined;
    }
  }

  auto read = std::make_unique<Node>(ReadSizes{range.low, range.high});
  read->inputs = {value};
  Node& node = state_->insert(std::move(read), {});
  while (node.symbols.size() < element_count(*shape)) node.symbols.push_back(module().symbols->symbol("k", range));
  return node.symbols;
}

}  // namespace ranvier
