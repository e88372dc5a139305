#include "ir/text/attribute_reader.h"

#include <numeric>

#include "base/error.h"
#include "base/numeric.h"

namespace ranvier::ir::text {
namespace {

std::optional<uint8_t> choice_named(const Field& field, std::string_view name) {
  for (uint8_t value = 0; !field.choice_name(value).empty(); ++value) {
    if (field.choice_name(value) == name) return value;
  }
  return std::nullopt;
}

Dim call(std::string_view name, const Dims& operands) {
  if (name == "select" && operands.size() == 3) return select(operands[0], operands[1], operands[2]);
  if (name == "broadcast" && !operands.empty())
    return std::accumulate(operands.begin(), operands.end(), Dim(1), broadcast);
  if (operands.size() == 2) {
    if (name == "div") return floor_div(operands[0], operands[1]);
    if (name == "min") return min(operands[0], operands[1]);
    if (name == "max") return max(operands[0], operands[1]);
    if (name == "less") return less(operands[0], operands[1]);
    if (name == "equal") return equal(operands[0], operands[1]);
  }
  fail("there is no function '{}' of {} sizes", name, operands.size());
}

}  // namespace

Op op_named(std::string_view name) {
  if (const auto fn = choice_named(fields_of(OpKind::Map)[0], name)) return Map{Fn{*fn}};
#define RANVIER_KIND(Name) OpKind::Name,
  for (const OpKind kind : {RANVIER_OPS(RANVIER_KIND)}) {
    if (name_of(kind) != name) continue;
    if (kind == OpKind::Deferred || kind == OpKind::Call) fail("'{}' is opaque, and cannot be read back", name);
    return default_op(kind);
  }
#undef RANVIER_KIND
  fail("there is no operation '{}'", name);
}

Dims AttributeReader::symbols() {
  Dims declared;
  if (!in_.take('<')) return declared;
  in_.list('>', [&] {
    const std::string_view name = in_.word();
    const Ints range = in_.take("in") ? ints() : Ints{kSizeRange.low, kSizeRange.high};
    if (range.size() != 2 || range[0] > range[1]) fail("the range of '{}' must be [low, high]", name);
    declared.push_back(module_.symbols->symbol(name, {range[0], range[1]}));
    if (!symbols_.emplace(name, declared.back()).second) fail("the symbol '{}' is declared twice", name);
  });
  return declared;
}

Dim AttributeReader::sum(int depth) {
  Dim total = term(depth);
  // A minus sign stays with its term, so that the lowest int64 can be read.
  while (in_.take('+') || in_.sees('-')) total = total + term(depth);
  return total;
}

Dim AttributeReader::term(int depth) {
  const bool is_negative = in_.take('-');
  Dim result = factor(depth);
  while (in_.take('*')) result = result * factor(depth);
  return is_negative ? -result : result;
}

Dim AttributeReader::factor(int depth) {
  if (depth > kMaxNesting) fail("a size is nested too deeply");
  if (in_.sees_digit()) return static_cast<int64_t>(in_.number<uint64_t>());
  if (in_.take('(')) {
    const Dim inner = sum(depth + 1);
    in_.expect(')');
    return inner;
  }
  const std::string_view name = in_.word();
  if (in_.take('(')) {
    Dims operands;
    in_.list(')', [&] { operands.push_back(sum(depth + 1)); });
    return call(name, operands);
  }
  const auto found = symbols_.find(name);
  if (found == symbols_.end()) fail("the symbol '{}' is not declared", name);
  return found->second;
}

Dims AttributeReader::dims() {
  Dims result;
  in_.expect('[');
  in_.list(']', [&] { result.push_back(sum()); });
  return result;
}

Ints AttributeReader::ints() {
  Ints result;
  in_.expect('[');
  in_.list(']', [&] { result.push_back(in_.number<int64_t>()); });
  return result;
}

DType AttributeReader::dtype(std::string_view name) {
  const std::optional<DType> found = dtype_named(name);
  if (!found) fail("there is no element type '{}'", name);
  return *found;
}

Type AttributeReader::type() {
  Type result;
  if (in_.take("list")) {
    result.kind = Type::Kind::List;
  } else if (in_.take("empty_list")) {
    result.kind = Type::Kind::EmptyList;
  } else if (in_.take("boxed")) {
    result.kind = Type::Kind::Boxed;
  }
  if (!result.is_tensor()) in_.expect('<');
  result.dtype = dtype(in_.word());
  result.ranked = result.is_tensor() || (result.kind == Type::Kind::List && in_.sees('['));
  if (result.ranked) {
    in_.expect('[');
    in_.list(']', [&] { result.shape.push_back(in_.take('?') ? Dim::unknown() : sum()); });
  }
  if (!result.is_tensor()) in_.expect('>');
  return result;
}

Tensor AttributeReader::tensor() {
  const DType element = dtype(in_.word());
  Tensor result = Tensor::allocate(element, ints());
  const Tensor elements = as_written(result);
  in_.expect('{');
  if (in_.sees('.')) fail("the contents of this constant were left out");
  for (int64_t i = 0, count = elements.count(); i < count; ++i) {
    if (i > 0) in_.expect(',');
    if (element == DType::String) {
      elements.as<StringElement>()[i] = module_.strings->intern(in_.string());
    } else if (element == DType::Bool) {
      const bool is_true = in_.take("true");
      if (!is_true && !in_.take("false")) in_.refuse("true or false");
      set_integer_element(elements, i, is_true ? 1 : 0);
    } else if (is_float(elements.dtype)) {
      // Without saturation, so that infinity stays what it is.
      const auto value = in_.number<double>();
      convert_row(elements.dtype, elements.data + i * size_of(elements.dtype), DType::Float64, &value, 1,
                  {false, Narrowing::Power::Nearest});
    } else {
      set_integer_element(elements, i, element == DType::UInt64 ? in_.number<uint64_t>() : in_.number<int64_t>());
    }
  }
  in_.expect('}');
  return result;
}

void AttributeReader::field(const Field& field, void* attributes) {
  switch (field.kind) {
    case Field::Kind::Choice: {
      const std::string_view name = in_.word();
      const std::optional<uint8_t> value = choice_named(field, name);
      if (!value) fail("'{}' cannot be '{}'", field.name, name);
      field.in<uint8_t>(attributes) = *value;
      break;
    }
    case Field::Kind::Integer: field.in<int64_t>(attributes) = in_.number<int64_t>(); break;
    case Field::Kind::Real: field.in<double>(attributes) = in_.number<double>(); break;
    case Field::Kind::Text: field.in<std::string>(attributes) = in_.string(); break;
    case Field::Kind::Dim: field.in<Dim>(attributes) = sum(); break;
    case Field::Kind::Ints: field.in<Ints>(attributes) = ints(); break;
    case Field::Kind::Dims: field.in<Dims>(attributes) = dims(); break;
    case Field::Kind::Tensor: field.in<Tensor>(attributes) = tensor(); break;
    case Field::Kind::Type: field.in<Type>(attributes) = type(); break;
    case Field::Kind::Opaque: fail("'{}' is opaque, and cannot be read back", field.name);
  }
}

Op AttributeReader::attributes(const Op& op) {
  if (op.is<Constant>()) return Constant{tensor()};
  const std::span<const Field> fields = fields_of(op.kind());
  return edited(op, [&](void* attributes) {
    while (in_.sees_attribute()) {
      const std::string_view name = in_.word();
      in_.expect('=');
      const auto found =
          std::find_if(fields.begin(), fields.end(), [&](const Field& each) { return each.name == name; });
      if (found == fields.end()) fail("{} has no attribute '{}'", name_of(op.kind()), name);
      field(*found, attributes);
    }
  });
}

}  // namespace ranvier::ir::text
