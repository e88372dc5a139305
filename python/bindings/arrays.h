// Between NumPy's arrays and an engine's values. It uses NumPy's C API, since a whole run may take ten microseconds.
#pragma once

#include <vector>

#include "engine/signature.h"
#include "objects.h"
#include "ranvier/value.h"

namespace ranvier::python {

// Needed before anything else here. Importing the package does not do it, so that the command starts without NumPy.
void import_numpy();

nb::object to_numpy_dtype(DType dtype);

// A copy: an array, a list, a dict, or None.
nb::object to_python(const Value& value);

// The inputs of one run. It keeps them alive, whatever other threads do to their dict while the GIL is released.
class BorrowedInputs {
 public:
  // With a stream, tensors on a GPU are borrowed there, and are ready in its order.
  BorrowedInputs(const detail::Signature& signature, nb::handle mapping, void* stream = nullptr);

  Span<Input> inputs() const { return inputs_; }
  bool any_on_gpu() const { return any_on_gpu_; }

 private:
  Value value(const detail::PortInfo& port, nb::handle object);
  Value map(const detail::PortInfo& port, nb::handle object);
  Value tensor(const detail::PortInfo& port, nb::handle object);
  Value strings(const detail::PortInfo& port, nb::handle array, Span<int64_t> shape);

  void* stream_;
  bool any_on_gpu_ = false;
  std::vector<Input> inputs_;
  std::vector<nb::object> objects_;
  std::vector<std::vector<Value>> sequences_;
  std::vector<std::vector<std::string_view>> strings_;
};

}  // namespace ranvier::python
