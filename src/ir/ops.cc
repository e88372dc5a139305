#include "ir/ops.h"

#include <bit>
#include <cctype>

#include "ir/fields.h"

namespace ranvier::ir {
namespace {

using Kind = Field::Kind;

bool is_small(const Tensor& tensor) { return tensor.bytes() <= kSmallConstantBytes; }

std::string_view contents_of(const Tensor& tensor) {
  return {tensor.as<const char>(), static_cast<size_t>(tensor.bytes())};
}

bool same_tensor(const Tensor& a, const Tensor& b) {
  if (a.dtype != b.dtype || a.shape != b.shape) return false;
  return a.data == b.data || (is_small(a) && contents_of(a) == contents_of(b));
}

class Hasher {
 public:
  void add(uint64_t word) {
    state_ = (state_ ^ word) * 0x9e3779b97f4a7c15;
    state_ ^= state_ >> 29;
  }
  void add_text(std::string_view text) { add(std::hash<std::string_view>()(text)); }
  void add_ints(IntSpan values) {
    add(values.size());
    for (const int64_t value : values) add(value);
  }
  void add_dims(const Dims& dims) {
    add(dims.size());
    for (const Dim dim : dims) add(dim.hash());
  }
  void add_tensor(const Tensor& tensor) {
    add(static_cast<uint64_t>(tensor.dtype));
    add_ints(tensor.shape);
    if (is_small(tensor)) {
      add_text(contents_of(tensor));
    } else {
      add(reinterpret_cast<uintptr_t>(tensor.data));
    }
  }

  size_t result() const { return state_; }

 private:
  uint64_t state_ = 1;
};

// The Dims that a field holds, if any.
std::span<Dim> dims_in(const Field& field, void* attributes) {
  switch (field.kind) {
    case Kind::Dim: return {&field.in<Dim>(attributes), 1};
    case Kind::Dims: return field.in<Dims>(attributes);
    case Kind::Type: return field.in<Type>(attributes).shape;
    default: return {};
  }
}

std::string snake_case(std::string_view name) {
  std::string result;
  for (const char letter : name) {
    if (std::isupper(letter) && !result.empty()) result += '_';
    result += static_cast<char>(std::tolower(letter));
  }
  return result;
}

// One control block serves every kind of attributes, where make_shared would compile one for each.
template <class T>
std::shared_ptr<const void> share(T attributes) {
  void (*const destroy)(const void*) = [](const void* object) { delete static_cast<const T*>(object); };
  return {static_cast<const void*>(new T(std::move(attributes))), destroy};
}

template <class T>
Op edited_as(const Op& op, const std::function<void(void*)>& edit) {
  T attributes = op.as<T>();
  edit(&attributes);
  return attributes;
}

}  // namespace

#define RANVIER_CONSTRUCTOR(Name) \
  Op::Op(Name attributes) : kind_(OpKind::Name), attributes_(share(std::move(attributes))) {}
RANVIER_OPS(RANVIER_CONSTRUCTOR)  // NOLINT(performance-move-const-arg)
#undef RANVIER_CONSTRUCTOR

const Op& default_op(OpKind kind) {
#define RANVIER_DEFAULT(Name) Name{},
  static const Op kDefaults[] = {RANVIER_OPS(RANVIER_DEFAULT)};
#undef RANVIER_DEFAULT
  return kDefaults[static_cast<size_t>(kind)];
}

Op edited(const Op& op, const std::function<void(void*)>& edit) {
#define RANVIER_EDITOR(Name) edited_as<Name>,
  static constexpr decltype(&edited) kEditors[] = {RANVIER_OPS(RANVIER_EDITOR)};
#undef RANVIER_EDITOR
  return kEditors[static_cast<size_t>(op.kind())](op, edit);
}

bool same_field(const Field& field, const Op& a, const Op& b) {
  switch (field.kind) {
    case Kind::Choice: return field.of<uint8_t>(a) == field.of<uint8_t>(b);
    case Kind::Integer: return field.of<int64_t>(a) == field.of<int64_t>(b);
    case Kind::Real:
      return std::bit_cast<uint64_t>(field.of<double>(a)) == std::bit_cast<uint64_t>(field.of<double>(b));
    case Kind::Text: return field.of<std::string>(a) == field.of<std::string>(b);
    case Kind::Dim: return field.of<Dim>(a) == field.of<Dim>(b);
    case Kind::Ints: return field.of<Ints>(a) == field.of<Ints>(b);
    case Kind::Dims: return field.of<Dims>(a) == field.of<Dims>(b);
    case Kind::Tensor: return same_tensor(field.of<Tensor>(a), field.of<Tensor>(b));
    case Kind::Type: return field.of<Type>(a) == field.of<Type>(b);
    case Kind::Opaque: return field.identity(&field.of<std::byte>(a)) == field.identity(&field.of<std::byte>(b));
  }
  return false;
}

bool Op::operator==(const Op& other) const {
  if (kind_ != other.kind_) return false;
  if (attributes_ == other.attributes_) return true;
  for (const Field& field : fields_of(kind_)) {
    if (!same_field(field, *this, other)) return false;
  }
  return true;
}

size_t Op::hash() const {
  Hasher hasher;
  hasher.add(static_cast<uint64_t>(kind_));
  for (const Field& field : fields_of(kind_)) {
    switch (field.kind) {
      case Kind::Choice: hasher.add(field.of<uint8_t>(*this)); break;
      case Kind::Integer: hasher.add(field.of<int64_t>(*this)); break;
      case Kind::Real: hasher.add(std::bit_cast<uint64_t>(field.of<double>(*this))); break;
      case Kind::Text: hasher.add_text(field.of<std::string>(*this)); break;
      case Kind::Dim: hasher.add(field.of<Dim>(*this).hash()); break;
      case Kind::Ints: hasher.add_ints(field.of<Ints>(*this)); break;
      case Kind::Dims: hasher.add_dims(field.of<Dims>(*this)); break;
      case Kind::Tensor: hasher.add_tensor(field.of<Tensor>(*this)); break;
      case Kind::Type: hasher.add_dims(field.of<Type>(*this).shape); break;
      case Kind::Opaque: hasher.add(reinterpret_cast<uintptr_t>(field.identity(&field.of<std::byte>(*this)))); break;
    }
  }
  return hasher.result();
}

Dims Op::dims() const {
  Dims dims;
  for (const Field& field : fields_of(kind_)) {
    for (const Dim dim : dims_in(field, const_cast<void*>(attributes_.get()))) {
      if (!dim.is_unknown()) dims.push_back(dim);
    }
  }
  return dims;
}

Op Op::with_dims(const std::function<Dim(Dim)>& replacement) const {
  const auto holds_dims = [&](const Field& field) {
    return !dims_in(field, const_cast<void*>(attributes_.get())).empty();
  };
  const std::span<const Field> fields = fields_of(kind_);
  if (std::none_of(fields.begin(), fields.end(), holds_dims)) return *this;
  return edited(*this, [&](void* attributes) {
    for (const Field& field : fields) {
      for (Dim& dim : dims_in(field, attributes)) {
        if (!dim.is_unknown()) dim = replacement(dim);
      }
    }
  });
}

std::string_view name_of(OpKind kind) {
#define RANVIER_NAME(Name) snake_case(#Name),
  static const std::string kNames[] = {RANVIER_OPS(RANVIER_NAME)};
#undef RANVIER_NAME
  return kNames[static_cast<size_t>(kind)];
}

std::string describe_failure(const Check& check, const std::function<std::string(Dim)>& size_of) {
  // From the end, since a "{}" in the name of a node, which comes first, stands for nothing.
  std::string text = check.message;
  size_t end = text.size();
  for (auto value = check.values.rbegin(); value != check.values.rend(); ++value) {
    end = std::string_view(text).substr(0, end).rfind("{}");
    if (end == std::string::npos) break;
    text.replace(end, 2, size_of(*value));
  }
  return text;
}

}  // namespace ranvier::ir
