#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace ranvier::ir {

// The text form of a module. The contents of large constants, and of opaque operations, are left out.
std::string print(const Module& module);

// Reads what `print` writes, provided that it left nothing out. Throws an Error that names the line.
Module parse(std::string_view text);

}  // namespace ranvier::ir
