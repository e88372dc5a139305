#pragma once

#include "objects.h"

namespace ranvier::python {

// What load_plugin and register_operator stand on.
void define_operators(nb::module_& module);

}  // namespace ranvier::python
