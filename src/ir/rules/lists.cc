// Lists and boxes. Only a ranked list promises anything of its items: kernels check what they take from the others.
#include "ir/rules/rule.h"

namespace ranvier::ir::rules {
namespace {

Shape constant_sizes(Shape shape) {
  for (Dim& size : shape) {
    if (!size.is_constant()) size = Dim::unknown();
  }
  return shape;
}

// The type of a list that holds just `item`.
Type list_of(const Type& item) {
  if (item.is_tensor()) return Type::list(item.dtype, constant_sizes(item.shape));
  return item.is_list() ? Type::boxed(item.dtype) : Type::list(item.dtype, std::nullopt);
}

Type with_item(const Type& list, const Type& item) {
  if (list.kind != Type::Kind::EmptyList && list.dtype != item.dtype && list.dtype != DType::Undefined &&
      item.dtype != DType::Undefined) {
    fail("a list of {} cannot hold an item of {}", name_of(list.dtype), name_of(item.dtype));
  }
  Type type = join(list, list_of(item));
  if (type.dtype == DType::Undefined) type.dtype = list.dtype;
  return type;
}

// The first input, of which there are from `least` to `most`.
const Type& list_input(const Rule& rule, size_t least, size_t most, bool ends_with_position) {
  rule.input_count(least, most);
  const Type& list = rule.node.inputs[0]->type;
  if (list.is_tensor()) fail("{} takes a list, but got {}", rule.name(), to_string(list));
  if (ends_with_position) rule.scalar(most - 1, DType::Int64);
  return list;
}

bool is_ranked_list(const Type& type) { return type.kind == Type::Kind::List && type.ranked; }

}  // namespace

void apply(const ListMake& op, Rule& rule) {
  Type type = Type::empty_list(op.dtype);
  for (const Value* item : rule.node.inputs) type = with_item(type, item->type);
  rule.give(std::move(type));
}

void apply(const ListInsert& /*op*/, Rule& rule) {
  const Type& list = list_input(rule, 2, 3, rule.node.inputs.size() == 3);
  rule.give(with_item(list, rule.node.inputs[1]->type));
}

void apply(const ListErase& /*op*/, Rule& rule) { rule.give(list_input(rule, 2, 2, true)); }

void apply(const ListAt& /*op*/, Rule& rule) {
  const Type& list = list_input(rule, 2, 2, true);
  rule.give(is_ranked_list(list) ? Type::tensor(list.dtype, constant_sizes(list.shape)) : Type::boxed(list.dtype));
}

void apply(const ListLength& /*op*/, Rule& rule) {
  list_input(rule, 1, 1, false);
  rule.give(DType::Int64, {});
}

void apply(const ListConcat& op, Rule& rule) {
  const Type& list = list_input(rule, 1, 1, false);
  if (!is_ranked_list(list)) return rule.give(Type::boxed(list.dtype));
  Shape shape = constant_sizes(list.shape);
  const int rank = static_cast<int>(shape.size()) + (op.new_axis ? 1 : 0);
  const int64_t axis = op.axis < 0 && op.axis >= -rank ? op.axis + rank : op.axis;
  rule.axis(axis, rank);
  if (op.new_axis) shape.insert(shape.begin() + axis, 1);
  shape[axis] = Dim::unknown();
  rule.give(list.dtype, std::move(shape));
}

void apply(const Box& /*op*/, Rule& rule) {
  rule.input_count(1);
  rule.give(Type::boxed(rule.node.inputs[0]->dtype()));
}

void apply(const Unbox& op, Rule& rule) {
  rule.input_count(1);
  Type type = op.type;
  if (type.kind == Type::Kind::Boxed || (type.ranked && type.dtype == DType::Undefined)) {
    fail("cannot unbox a value as {}", to_string(type));
  }
  if (type.is_list()) type.shape = constant_sizes(type.shape);
  Shape given = type.shape;
  std::erase(given, Dim::unknown());
  rule.require_sizes(given);
  rule.give(std::move(type));
}

}  // namespace ranvier::ir::rules
