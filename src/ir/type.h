#pragma once

#include <optional>
#include <string>

#include "base/dtype.h"
#include "shape/dim.h"

namespace ranvier::ir {

// What is known about a value when the engine is built.
struct Type {
  enum class Kind : uint8_t {
    Tensor,     // of known rank: the only kind that computing operations take
    List,       // of tensors; `ranked` and `shape` tell what they all share, with Dim::unknown() for the rest
    EmptyList,  // a list that has no items yet, and so agrees with any other
    Boxed,      // anything else: a tensor of unknown rank or an optional. Its dtype may be Undefined
  };

  Kind kind = Kind::Tensor;
  DType dtype = DType::Undefined;
  Shape shape;
  bool ranked = true;

  static Type tensor(DType dtype, Shape shape) { return {Kind::Tensor, dtype, std::move(shape)}; }
  static Type list(DType dtype, const std::optional<Shape>& shape) {
    return {Kind::List, dtype, shape.value_or(Shape{}), shape.has_value()};
  }
  static Type empty_list(DType dtype) { return {Kind::EmptyList, dtype, {}, false}; }
  static Type boxed(DType dtype = DType::Undefined) { return {Kind::Boxed, dtype, {}, false}; }

  bool is_tensor() const { return kind == Kind::Tensor; }
  bool is_list() const { return kind == Kind::List || kind == Kind::EmptyList; }
  bool operator==(const Type& other) const = default;
};

// The most that is known of a value that is either `a` or `b`: Dim::unknown() where sizes differ, boxed where ranks do.
// Throws where the element types differ.
Type join(const Type& a, const Type& b);

std::string to_string(const Type& type);

}  // namespace ranvier::ir
