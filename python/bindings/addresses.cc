#include "addresses.h"

#include <cstring>

#include "base/error.h"
#include "dlpack.h"
#include "engine/gpu_memory.h"
#include "gil.h"
#include "queries.h"

namespace ranvier::python {
namespace {

std::byte* to_pointer(uintptr_t address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

uintptr_t to_address(nb::handle object, std::string_view name) {
  uintptr_t address = 0;
  if (!nb::try_cast(object, address)) refuse(fmt::format("the address of '{}'", name), object, "a whole number");
  return address;
}

// Its calls keep the GIL, which is what lets threads share it.
void define_gpu_memory(nb::module_& module) {
  using detail::GpuMemory;
  nb::class_<GpuMemory>(module, "GpuMemory", nb::is_final())
      .def("__init__", [](GpuMemory* self, nb::handle device) { new (self) GpuMemory(to_text(device, "device")); })
      .def("allocate",
           [](const GpuMemory& gpu, size_t bytes) {
             auto* memory = new runtime::DeviceMemory(gpu->allocate(bytes));
             nb::capsule owner(memory, [](void* held) noexcept { delete static_cast<runtime::DeviceMemory*>(held); });
             return nb::make_tuple(reinterpret_cast<uintptr_t>(memory->get()), owner);
           })
      .def("copy", [](const GpuMemory& gpu, uintptr_t to, uintptr_t from, size_t bytes) {
        if (bytes > 0) gpu->copy(to_pointer(to), to_pointer(from), bytes);
      });
}

}  // namespace

void AddressContext::run(const nb::list& inputs, const nb::list& outputs, nb::handle stream) {
  const detail::Occupation occupation(busy_);
  const detail::Signature& signature = session_.core().signature();
  inputs_.clear();
  for (const nb::handle slot : inputs) {
    nb::object name = slot[1];
    const detail::PortInfo& port = signature.inputs()[signature.input_index(view_text(name, "the name of an input"))];
    if (port.dtype == DType::String) fail("input '{}' holds strings, which cannot be given by address", port.name);
    const nb::object sizes = slot[2];
    if (sizes.is_none()) fail("input '{}' has no shape yet; the model expects {}", port.name, describe(port));
    Extents shape;
    for (const nb::handle size : nb::cast<nb::tuple>(sizes)) shape.push_back(nb::cast<int64_t>(size));
    port.check_shape(shape);
    const uintptr_t address = to_address(slot[0], port.name);
    if (address == 0 && element_count(shape) > 0) fail("input '{}' has no address", port.name);
    inputs_.push_back({port.name, Value(port.dtype, to_pointer(address), shape)});
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const detail::PortInfo& port = signature.outputs().at(i);
    const nb::object slot = outputs[i];
    const uintptr_t address = to_address(slot[0], port.name);
    if (address != 0 || !(port.is_sequence || port.dtype == DType::String)) {
      session_.set_output(port.name, to_pointer(address), nb::cast<size_t>(slot[1]));
    }
  }
  const detail::GpuRun on_gpu{session_.queue() ? to_stream(stream) : std::nullopt};
  without_gil([&] { session_.run(inputs_, on_gpu); });
}

const Value& AddressContext::result(size_t output) const {
  if (output >= session_.outputs().size()) fail("there is no output {} from a run that succeeded", output);
  return session_.outputs()[output];
}

nb::object AddressContext::shape(size_t output) const {
  nb::list sizes;
  for (const int64_t size : result(output).shape()) sizes.append(size);
  return nb::tuple(sizes);
}

void AddressContext::copy(size_t output, uintptr_t address) {
  const detail::Occupation occupation(busy_);
  const Value& value = result(output);
  if (value.bytes() == 0) return;
  const auto* data = static_cast<const std::byte*>(value.data());
  if (session_.queue()) return without_gil([&] { session_.queue()->copy(to_pointer(address), data, value.bytes()); });
  std::memcpy(to_pointer(address), data, value.bytes());
}

void define_address_context(nb::module_& module) {
  define_gpu_memory(module);
  nb::class_<AddressContext>(module, "AddressContext", nb::is_final())
      .def("run", &AddressContext::run, nb::arg(), nb::arg(), nb::arg().none())
      .def("shape", &AddressContext::shape)
      .def("copy", &AddressContext::copy)
      .def("cancel", [](AddressContext& context) { context.session().cancel(); })
      .def("set_profiling", [](AddressContext& context, bool on) { context.session().set_profiling(on); })
      .def("profile", [](AddressContext& context) { return profile_of(context.session()); });
}

}  // namespace ranvier::python
