#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "shape/dim.h"

namespace ranvier::cuda {

// The device functions that the expressions below call. A source that has any must start with these.
extern const std::string_view kSizeFunctions;

// A Dim as a CUDA expression of type long long, in which `name_of` spells each symbol. It wraps as Dims do.
// `name_of` also spells any larger part for which `has_name` holds.
std::string size_expression(Dim dim, const std::function<std::string(Dim symbol)>& name_of,
                            const std::function<bool(Dim)>& has_name = {});

}  // namespace ranvier::cuda
