#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "base/dtype.h"
#include "base/extents.h"
#include "base/storage.h"

namespace ranvier {

// A dense, row-major tensor in host memory. Copies share their bytes.
struct Tensor {
  DType dtype = DType::Undefined;
  Extents shape;
  std::byte* data = nullptr;
  std::shared_ptr<const Storage> owner;  // null where the bytes are borrowed

  static Tensor allocate(DType dtype, const Extents& shape);  // uninitialised
  static Tensor zeros(DType dtype, const Extents& shape);

  template <class T>
  static Tensor of(const Extents& shape, const std::vector<T>& values) {
    Tensor tensor = allocate(dtype_of<T>(), shape);
    std::copy_n(values.begin(), tensor.count(), tensor.as<T>());
    return tensor;
  }

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const { return element_count(shape); }
  int64_t bytes() const { return byte_count(dtype, shape); }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }

  Tensor clone() const;
  // A tensor that is safe to keep: this one, or a copy where the bytes are borrowed.
  Tensor kept() const { return owner ? *this : clone(); }
  void evict() const {
    if (owner) owner->evict(data, bytes());
  }
};

// Any value that a graph can hold: a tensor, or a list of values. An optional is a list of at most one.
class Datum {
 public:
  Datum() = default;
  Datum(Tensor tensor) : tensor_(std::move(tensor)) {}
  static Datum list(std::vector<Datum> items);

  bool is_list() const { return items_ != nullptr; }
  const Tensor& tensor() const { return tensor_; }
  Tensor& tensor() { return tensor_; }
  std::span<const Datum> items() const;

  // This list with one more item. The two share their storage where they can, so a growing list costs O(1) a turn.
  Datum appended(const Datum& item) const;
  // A value that is safe to keep, as Tensor::kept.
  Datum kept() const;

 private:
  Tensor tensor_;
  std::shared_ptr<std::vector<Datum>> items_;  // this list is the first `length_` of them
  size_t length_ = 0;
};

}  // namespace ranvier
