// NumPy's .npy files.
#pragma once

#include <span>

#include "base/strings.h"
#include "base/tensor.h"
#include "engine/sections.h"
#include "ranvier/value.h"

namespace ranvier::tools {

bool starts_as_npy(std::span<const std::byte> bytes);

// The format has no name for bfloat16 and the narrower types, and NumPy saves them as plain bytes. Such a file is read
// as `expected`, where the sizes agree.
Tensor read_npy(std::span<const std::byte> bytes, DType expected, StringPool& strings);

void write_npy(const Value& tensor, const detail::ByteSink& sink);

}  // namespace ranvier::tools
