// Runs on memory that is known only by its address, on the host or a GPU, as TensorRT's callers and I/O binding do.
#pragma once

#include "engine/session.h"
#include "objects.h"

namespace ranvier::python {

// A context of its own. _core.pyi says what each call does.
class AddressContext {
 public:
  explicit AddressContext(std::shared_ptr<const detail::Core> core) : session_(std::move(core)) {}

  void run(const nb::list& inputs, const nb::list& outputs, nb::handle stream);
  nb::object shape(size_t output) const;
  void copy(size_t output, uintptr_t address);

  detail::Session& session() { return session_; }

 private:
  const Value& result(size_t output) const;

  detail::Session session_;
  std::atomic<bool> busy_ = false;
  std::vector<Input> inputs_;
};

void define_address_context(nb::module_& module);

}  // namespace ranvier::python
