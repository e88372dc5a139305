#include "ir/type.h"

#include "base/error.h"

namespace ranvier::ir {
namespace {

DType join(DType a, DType b) {
  if (a == DType::Undefined) return b;
  if (b != DType::Undefined && a != b) fail("a value is {} on one path and {} on another", name_of(a), name_of(b));
  return a;
}

}  // namespace

Type join(const Type& a, const Type& b) {
  if (a.kind == Type::Kind::EmptyList) return b.is_list() ? b : Type::boxed(b.dtype);
  if (b.kind == Type::Kind::EmptyList) return a.is_list() ? a : Type::boxed(a.dtype);
  const DType dtype = join(a.dtype, b.dtype);
  if (a.kind != b.kind || a.kind == Type::Kind::Boxed) return Type::boxed(dtype);
  if (!a.ranked || !b.ranked || a.shape.size() != b.shape.size()) {
    return a.is_list() ? Type::list(dtype, std::nullopt) : Type::boxed(dtype);
  }
  Type joined{a.kind, dtype, a.shape};
  for (size_t axis = 0; axis < a.shape.size(); ++axis) {
    Dim& size = joined.shape[axis];
    if (size != b.shape[axis] || (a.is_list() && !size.is_constant())) size = Dim::unknown();
  }
  return joined;
}

std::string to_string(const Type& type) {
  std::string element(name_of(type.dtype));
  if (type.ranked) element += ranvier::to_string(type.shape);
  switch (type.kind) {
    case Type::Kind::Tensor: break;
    case Type::Kind::List: return "list<" + element + ">";
    case Type::Kind::EmptyList: return "empty_list<" + element + ">";
    case Type::Kind::Boxed: return "boxed<" + element + ">";
  }
  return element;
}

}  // namespace ranvier::ir
