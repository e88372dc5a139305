#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ranvier/dtype.h"
#include "ranvier/export.h"
#include "ranvier/span.h"

namespace ranvier {

// A view of an input or an output. It keeps its own copy of the shape, borrows the rest, and never allocates.
//
//     std::vector<float> pixels(3 * 224 * 224);
//     Value image(pixels.data(), {1, 3, 224, 224});
class RANVIER_API Value {
 public:
  enum class Kind : std::uint8_t { None, Tensor, Sequence, Map };

  // An optional that is empty. One that is not is simply its tensor or sequence.
  Value() = default;
  // A dense, row-major tensor. The elements of a string tensor are std::string_view.
  Value(DType dtype, const void* data, Span<std::int64_t> shape);
  template <class T>
  Value(const T* data, Span<std::int64_t> shape) : Value(dtype_of<T>(), data, shape) {
    static_assert(dtype_of<T>() != DType::Undefined, "name the element type: Value(DType, data, shape)");
  }
  static Value sequence(Span<Value> items);
  // From two tensors of rank 1 and of one length. Keys are int64 or strings.
  static Value map(const Value& keys, const Value& values);

  Kind kind() const { return kind_; }

  // Of a tensor.
  DType dtype() const { return dtype_; }
  Span<std::int64_t> shape() const { return {shape_, rank_}; }
  const void* data() const { return kind_ == Kind::Tensor ? data_ : nullptr; }
  std::size_t bytes() const;
  // Throws unless T is the element type.
  template <class T>
  Span<T> elements() const {
    expect(dtype_of<T>());
    return Span<T>(static_cast<const T*>(data_), size_);
  }

  // Of a sequence.
  Span<Value> items() const { return {static_cast<const Value*>(data_), kind_ == Kind::Sequence ? size_ : 0}; }

  // Of a map, as tensors of rank 1.
  Value keys() const;
  Value values() const;

 private:
  void expect(DType dtype) const;

  Kind kind_ = Kind::None;
  DType dtype_ = DType::Undefined;
  DType key_dtype_ = DType::Undefined;
  std::uint8_t rank_ = 0;
  const void* data_ = nullptr;
  const void* keys_ = nullptr;
  std::size_t size_ = 0;
  std::int64_t shape_[16] = {};
};

struct Input {
  std::string_view name;
  Value value;
};

}  // namespace ranvier
