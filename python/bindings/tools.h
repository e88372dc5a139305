#pragma once

#include "objects.h"

namespace ranvier::python {

// `poll` is called during long work, which it may stop by throwing.
void define_tools(nb::module_& module, void (*poll)());

}  // namespace ranvier::python
