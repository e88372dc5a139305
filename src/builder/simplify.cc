#include <algorithm>
#include <cmath>

#include "builder/rules.h"

namespace ranvier {
namespace {

using namespace ir;

bool all_equal(const Dims& dims, int64_t value) { return std::ranges::count(dims, Dim(value)) == dims.size(); }

// The one element that a broadcast repeats, as a scalar.
Value* repeated_scalar(Builder& b, const Value* value) {
  if (!made_by<Broadcast>(value) || !all_equal(value->node->inputs[0]->shape(), 1)) return nullptr;
  return b.reshape(value->node->inputs[0], {});
}

Value* simplify_movement(Builder& b, const Node& node, const Type& type) {
  Value* x = node.inputs[0];
  if (Value* scalar = repeated_scalar(b, x)) return b.broadcast(scalar, type.shape);
  if (node.op.is<Reshape>() || node.op.is<Broadcast>()) {
    if (x->type == type) return x;
    return x->node && x->node->op.kind() == node.op.kind() ? b.add(node.op, x->node->inputs) : nullptr;
  }
  if (const Transpose* outer = node.op.get_if<Transpose>()) {
    if (std::ranges::is_sorted(outer->perm)) return x;
    const Transpose* inner = made_by<Transpose>(x);
    if (inner == nullptr) return nullptr;
    Ints perm;
    for (const int64_t axis : outer->perm) perm.push_back(inner->perm[axis]);
    return b.transpose(x->node->inputs[0], std::move(perm));
  }
  Slice slice = node.op.as<Slice>();
  if (x->type == type && all_equal(slice.starts, 0) && all_equal(slice.steps, 1)) return x;
  const Slice* inner = made_by<Slice>(x);
  if (inner == nullptr) return nullptr;
  for (int axis = 0; axis < x->rank(); ++axis) {
    slice.starts[axis] = inner->starts[axis] + slice.starts[axis] * inner->steps[axis];
    slice.steps[axis] = slice.steps[axis] * inner->steps[axis];
  }
  return b.add(std::move(slice), x->node->inputs);
}

Value* simplify_concat(Builder& b, const Node& node, const Type& type) {
  Values parts = node.inputs;
  std::erase_if(parts, [&](const Value* part) { return part->dim(node.op.as<Concat>().axis) == 0; });
  if (parts.empty()) return b.zeros(type.dtype, type.shape);
  if (parts.size() == 1) return b.reshape(parts[0], type.shape);
  return parts.size() < node.inputs.size() ? b.reshape(b.add(node.op, parts), type.shape) : nullptr;
}

// Gathering at one known position is a view.
Value* simplify_gather(Builder& b, const Node& node, const Type& type) {
  const std::optional<Dims> indices = known_elements(node.inputs[1]);
  if (!indices || indices->size() != 1) return nullptr;
  const int64_t axis = node.op.as<Gather>().axis;
  const Dim index = indices->front();
  const Dim size = node.inputs[0]->dim(axis);
  for (const Dim within : {less(index, size), less_equal(-size, index)}) {
    b.require(within, "index {} is out of range for axis {}, of size {}", {index, axis, size});
  }
  return b.reshape(b.slice(node.inputs[0], axis, select(less(index, 0), index + size, index), 1), type.shape);
}

// What a function of a uniform constant comes to, before it is broadcast to the result's shape.
Value* apply_identity(Builder& b, const Node& node) {
  const Values& in = node.inputs;
  const Fn fn = node.op.as<Map>().fn;
  const DType dtype = in.back()->dtype();
  const auto is = [&](size_t operand, double number) {
    const std::optional<double> value = uniform_value(in[operand]);
    return value == number && !std::signbit(*value);
  };
  const auto beside = [&](double number) { return is(1, number) ? in[0] : is(0, number) ? in[1] : nullptr; };
  switch (fn) {
    case Fn::Cast: return node.op.as<Map>().to == dtype ? in[0] : nullptr;
    case Fn::Not: return mapped_by(in[0], Fn::Not) ? in[0]->node->inputs[0] : nullptr;
    case Fn::Add: return is_integer(dtype) ? beside(0) : nullptr;  // in floats, -0 + 0 is +0
    case Fn::Sub: return is(1, 0) ? in[0] : nullptr;
    case Fn::Mul: return is_integer(dtype) && beside(0) ? b.integer(dtype, 0) : beside(1);
    case Fn::Div: return is(1, 1) ? in[0] : nullptr;
    case Fn::Pow: return is(1, 2) ? b.map(Fn::Mul, {in[0], in[0]}) : is(1, 1) ? in[0] : nullptr;
    case Fn::And: return dtype == DType::Bool ? beside(1) : nullptr;
    case Fn::Or: return beside(0);
    case Fn::Select: return is(0, 1) ? in[1] : is(0, 0) ? in[2] : nullptr;
    default: return nullptr;
  }
}

Value* simplify_map(Builder& b, const Node& node, const Type& type) {
  if (Value* value = apply_identity(b, node)) return b.broadcast(value, type.shape);
  // Computing first and repeating afterwards is less work.
  Values sources = node.inputs;
  for (Value*& source : sources) {
    if (made_by<Broadcast>(source)) source = source->node->inputs[0];
  }
  return sources == node.inputs ? nullptr : b.broadcast(b.add(node.op, sources), type.shape);
}

Value* simplify_list_at(const Node& node) {
  const std::optional<Dims> position = known_elements(node.inputs[1]);
  if (!made_by<ListMake>(node.inputs[0]) || !position || !position->at(0).is_constant()) return nullptr;
  const Values& items = node.inputs[0]->node->inputs;
  const int64_t index = position->at(0).constant();
  if (index < -std::ssize(items) || index >= std::ssize(items)) return nullptr;
  return items[index < 0 ? index + std::ssize(items) : index];
}

}  // namespace

Value* simplify(Builder& b, const Node& node, const Type& type) {
  switch (node.op.kind()) {
    case OpKind::Reshape:
    case OpKind::Transpose:
    case OpKind::Broadcast:
    case OpKind::Slice: return simplify_movement(b, node, type);
    case OpKind::Concat: return simplify_concat(b, node, type);
    case OpKind::Gather: return simplify_gather(b, node, type);
    case OpKind::Map: return simplify_map(b, node, type);
    case OpKind::Pad: return all_equal(node.op.dims(), 0) ? node.inputs[0] : nullptr;
    case OpKind::Reduce:
      return node.inputs[0]->type == type && node.op.as<Reduce>().axes.empty() ? node.inputs[0] : nullptr;
    case OpKind::ListAt: return simplify_list_at(node);
    case OpKind::ListLength:
      return made_by<ListMake>(node.inputs[0]) ? b.size(std::ssize(node.inputs[0]->node->inputs)) : nullptr;
    case OpKind::Box: return node.inputs[0]->type.kind == Type::Kind::Boxed ? node.inputs[0] : nullptr;
    default: return nullptr;
  }
}

}  // namespace ranvier
