#pragma once

#include <memory>
#include <span>

#include "base/extents.h"
#include "shape/dim.h"

namespace ranvier::runtime {

// A tensor as a kernel sees it. Shape and strides hold from one bind to the next; the address may change on every run.
struct Operand {
  DType dtype = DType::Undefined;
  IntSpan shape;
  IntSpan strides;  // in elements; 0 on every axis of size 1, which makes broadcasting free
  std::byte* const* base = nullptr;
  const int64_t* offset = nullptr;  // in bytes

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t dim(int axis) const { return shape[axis < 0 ? axis + rank() : axis]; }
  int64_t stride(int axis) const { return strides[axis < 0 ? axis + rank() : axis]; }

  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(*base + *offset);
  }
};

// One step's operands, and what its kernel may ask of the executor.
class Launch {
 public:
  std::span<const Operand> inputs;
  std::span<const Operand> outputs;  // never overlap an input

  // The value of a Dim among the node's attributes.
  virtual int64_t size(Dim dim) const = 0;
  // While binding: asks for working memory, which all steps share and `scratch` gives while running.
  virtual void reserve_scratch(size_t bytes) = 0;
  virtual std::byte* scratch() const = 0;
  // While running: room for a dense output with a size that the kernel decides. Its Operand says nothing until then.
  virtual std::byte* resize_output(size_t index, IntSpan shape) = 0;

 protected:
  ~Launch() = default;
};

// A compiled step. The program keeps the original, and each executor binds and runs a clone.
// Neither `bind` nor `run` touches the heap, and neither is called where every output is known to be empty.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual std::unique_ptr<Kernel> clone() const = 0;
  // For profiles, such as "conv.depthwise".
  virtual std::string_view name() const = 0;
  // Called when a shape, a stride or an attribute has changed, which may be on every turn of a loop. It reads no data.
  virtual void bind(Launch& /*launch*/) {}
  virtual void run(Launch& launch) = 0;
};

// Gives `clone` to a kernel whose copies share what is large, such as packed weights.
template <class Derived>
class CopyableKernel : public Kernel {
 public:
  std::unique_ptr<Kernel> clone() const final { return std::make_unique<Derived>(static_cast<const Derived&>(*this)); }
};

}  // namespace ranvier::runtime
