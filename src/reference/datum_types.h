// Values at run time against the types that are known of them.
#pragma once

#include <string>

#include "base/tensor.h"
#include "ir/type.h"

namespace ranvier::reference {

// Whether `value` has the kind, element type, rank and constant sizes of `type`.
bool conforms(const Datum& value, const ir::Type& type);

// "float32[2, 3]", or "a list of 2 items, the first of which is float32[2, 3]"
std::string describe(const Datum& value);

}  // namespace ranvier::reference
