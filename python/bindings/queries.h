// What an engine or a model can tell about itself, as Python objects.
#pragma once

#include "engine/session.h"
#include "objects.h"

namespace ranvier::python {

// Of the inputs that have a default, or of the others.
nb::list to_ports(const std::vector<detail::PortInfo>& infos, bool with_default = false);

nb::dict metadata_of(const detail::Core& core);
nb::dict shapes_of(const detail::Core& core);
nb::list steps_of(const detail::Core& core);
nb::list profile_of(const detail::Session& session);
nb::dict output_shapes_of(const detail::Core& core, nb::handle shapes, nb::handle values);

// What stands behind ranvier.Model.
struct Model {
  std::shared_ptr<const onnx::Model> model;
};

void define_model(nb::module_& module);

}  // namespace ranvier::python
