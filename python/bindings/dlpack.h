// Tensors on a GPU pass in and out by DLPack, without a copy.
#pragma once

#include "base/tensor.h"
#include "objects.h"
#include "ranvier/value.h"
#include "runtime/queue.h"

namespace ranvier::python {

// The handle in an int, or in a stream of PyTorch's or CuPy's. Nothing for None.
std::optional<void*> to_stream(nb::handle object);

// A view of the object's memory, which is ready in the order of `stream`; nothing where it is not on a GPU.
// `holder` gets what keeps it alive.
std::optional<Value> borrow_from_gpu(nb::handle object, const std::string& input, void* stream, nb::object& holder);

// A ranvier.DeviceArray, or null where the tensor's owner is not a runtime::DeviceStorage.
nb::object to_device_array(const Tensor& tensor);

void define_device_array(nb::module_& module);

}  // namespace ranvier::python
