// What an engine can tell about itself without running. include/ranvier/engine.h says what each gives.
#pragma once

#include "engine/core.h"
#include "ranvier/engine.h"

namespace ranvier::detail {

std::map<std::string, std::string> metadata_of(const Core& core);
std::map<std::string, ShapeRange> shape_ranges_of(const Core& core);
std::vector<Step> steps_of(const Core& core);
std::vector<ShapeBounds> output_shapes_of(const Core& core, const std::map<std::string, Ints>& shapes,
                                          Span<Input> values);

}  // namespace ranvier::detail
