// Constants, sizes and element-wise functions.
#include "ir/rules/rule.h"

namespace ranvier::ir::rules {
namespace {

bool is_real_or_bool(DType dtype) { return is_float(dtype) || is_integer(dtype) || dtype == DType::Bool; }

Takes operands_of(Fn fn) {
  switch (fn) {
    case Fn::Cast:
    case Fn::BitCast:
    case Fn::Equal:
    case Fn::Select: return Takes::Any;
    case Fn::Not:
    case Fn::And:
    case Fn::Or:
    case Fn::Xor: return Takes::IntegerOrBool;
    case Fn::ShiftLeft:
    case Fn::ShiftRight: return Takes::Integer;
    case Fn::Min:
    case Fn::Max:
    case Fn::Less:
    case Fn::LessEqual: return Takes::RealOrBool;
    case Fn::Abs:
    case Fn::Neg:
    case Fn::Sign:
    case Fn::Floor:
    case Fn::Ceil:
    case Fn::Round:
    case Fn::Relu:
    case Fn::Add:
    case Fn::Sub:
    case Fn::Mul:
    case Fn::Div:
    case Fn::Mod:
    case Fn::Rem:
    case Fn::Pow:
    case Fn::Clip: return Takes::Real;
    default: return Takes::Float;
  }
}

DType result_of(const Map& op, DType operand) {
  const auto is_plain = [](DType dtype) { return is_real_or_bool(dtype) || dtype == DType::String; };
  switch (op.fn) {
    case Fn::Cast:
      if (operand != op.to && !(is_plain(operand) && is_plain(op.to))) {
        fail("cannot cast {} to {}", name_of(operand), name_of(op.to));
      }
      return op.to;
    case Fn::BitCast:
      if (operand == DType::String || op.to == DType::String || bits_of(operand) != bits_of(op.to)) {
        fail("cannot read the bits of {} as {}", name_of(operand), name_of(op.to));
      }
      return op.to;
    case Fn::Equal:
      if (!is_plain(operand)) fail("cannot compare values of type {}", name_of(operand));
      return DType::Bool;
    case Fn::IsNan:
    case Fn::IsInf:
    case Fn::Less:
    case Fn::LessEqual: return DType::Bool;
    default: return operand;
  }
}

}  // namespace

void apply(const Constant& op, Rule& rule) {
  rule.input_count(0);
  if (op.value.dtype == DType::Undefined) fail("a constant has no element type");
  rule.give(op.value.dtype, to_dims(op.value.shape));
}

void apply(const Sizes& op, Rule& rule) {
  rule.input_count(0);
  if (!is_real_or_bool(op.dtype)) fail("sizes cannot have the type {}", name_of(op.dtype));
  if (element_count(op.shape) != op.values.size()) {
    fail<ShapeError>("{} sizes do not fill the shape {}", op.values.size(), ranvier::to_string(IntSpan(op.shape)));
  }
  rule.give(op.dtype, to_dims(op.shape));
}

void apply(const ReadSizes& /*op*/, Rule& rule) {
  rule.input_count(1);
  const Value& x = rule.tensor(0, DType::Int64);
  if (!product(x.shape()).is_constant()) fail("the number of sizes in {} must be constant", to_string(x.type));
}

void apply(const Check& /*op*/, Rule& rule) { rule.input_count(0); }

void apply(const Iota& op, Rule& rule) {
  rule.input_count(0);
  rule.require_sizes({op.count});
  rule.give(DType::Int64, {op.count});
}

void apply(const Map& op, Rule& rule) {
  const size_t arity = arity_of(op.fn);
  rule.input_count(arity);
  const DType operand = rule.tensor(arity - 1, operands_of(op.fn)).dtype();
  Shape shape = rule.node.inputs[0]->shape();
  for (size_t i = 0; i < arity; ++i) {
    const Value& input = rule.tensor(i, op.fn == Fn::Select && i == 0 ? DType::Bool : operand);
    if (input.shape() != shape) shape = rule.broadcast(shape, input.shape());
  }
  rule.give(result_of(op, operand), std::move(shape));
}

}  // namespace ranvier::ir::rules
