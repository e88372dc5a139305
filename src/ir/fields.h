// The one description of each operation's attributes, from which equality, hashing, printing and parsing follow.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "ir/ops.h"

namespace ranvier::ir {

// Constants of up to this many bytes are compared, and printed, by their contents.
inline constexpr int64_t kSmallConstantBytes = 1024;

struct Field {
  // The C++ type of the member. A Choice is a bool or an enumeration, read as uint8_t. Opaque is a shared_ptr.
  enum class Kind : uint8_t { Choice, Integer, Real, Text, Dim, Ints, Dims, Tensor, Type, Opaque };

  std::string_view name;
  Kind kind;
  void* (*locate)(void* attributes);
  // For a Choice, the name of each value, and an empty one beyond the last.
  std::string_view (*choice_name)(uint8_t value) = nullptr;
  // For Opaque, the object that it points to.
  const void* (*identity)(const void* member) = nullptr;

  template <class T>
  T& in(void* attributes) const {
    return *static_cast<T*>(locate(attributes));
  }
  template <class T>
  const T& of(const Op& op) const {
    return in<T>(const_cast<std::byte*>(&op.as<std::byte>()));
  }
};

std::span<const Field> fields_of(OpKind kind);
bool same_field(const Field& field, const Op& a, const Op& b);

// An operation of this kind with default attributes.
const Op& default_op(OpKind kind);

// A copy of `op` after `edit` has changed its attributes, which it reaches through Field::in.
Op edited(const Op& op, const std::function<void(void* attributes)>& edit);

}  // namespace ranvier::ir
